// CVM at working sizes.
#include "cvm/recipes.hpp"

namespace backcheck::properties::cvm {
namespace {

void draw_call(Pass pass, Draw& draw, const Where& where, Case& c) {
  const bool use_cvm = draw.percent(50);
  c.attributes.set("use_cvm", std::int64_t{where.draw_flag(draw, "use_cvm").value_or(use_cvm)});
  c.outputs = {pass == Pass::forward ? "out" : "x_grad"};
  const bool has_lod = draw.percent(60);
  if (pass == Pass::backward) {
    c.recipe.value().choices["with_lod"] =
        where.draw_flag(draw, "lod").value_or(has_lod) ? "yes" : "no";
  }
}

Cost cost(Pass pass, const Case& c) {
  const double elements = size_in(c, "rows") * size_in(c, "cols");
  return {pass == Pass::forward ? elements : std::max(elements, 2 * size_in(c, "sequences")),
          elements, 1};
}

}  // namespace

WorkingSizes working_sizes(Pass pass) {
  constexpr double kAny = 0x1p27;
  WorkingSizes working{.extents = {{"rows"}, {"cols", 2}},
                       .choices = {values_choice()},
                       .aims = {{3, {{129, 1 << 20}, {9, 1 << 12}}, kAny},
                                {1, {{1 << 14, 1 << 24}, {2, 16}}, kAny},
                                {1, {{2, 1024}, {1 << 12, 1 << 20}}, kAny}},
                       .draw = std::bind_front(draw_call, pass),
                       .cost = std::bind_front(cost, pass),
                       .make = std::bind_front(make, pass)};
  if (pass == Pass::forward) return working;
  working.extents.push_back({"sequences"});
  for (Aim& aim : working.aims)
    aim.sizes.push_back({1, std::min<std::int64_t>(4 * aim.sizes[0][1], 1 << 22)});
  working.choices.insert(working.choices.end(), {Setting::one_of("with_lod", {"no", "yes"}),
                                                 spread_choice("starts"), Setting::index_dtype()});
  return working;
}

}  // namespace backcheck::properties::cvm
