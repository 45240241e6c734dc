#include <algorithm>
#include <cmath>

#include <backcheck/core/error.hpp>

#include "common/scales.hpp"
#include "cvm/family.hpp"

namespace backcheck::properties::cvm {
namespace {

/// Upper limits.
struct Scale {
  std::int64_t rows;
  std::int64_t width;
};

Scale draw_scale(const Draw& draw) {
  return in_turn<Scale>(draw, {6, 5},
                        {{108, {40, 18}},
                         {50, {130, 136}},
                         {36, {1100, 18}},
                         {14, {9, 4200}},
                         {10, {9000, 6}},
                         {2, {kVast, 3}},
                         {2, {2, kVast}}});
}

std::int64_t draw_row_width(Draw& draw, const Where& where, std::int64_t most) {
  const auto fixed = where.draw_count(draw, "cols");
  if (fixed && *fixed < 2) {
    throw InvalidArgument("--where cols", "2 or more", std::to_string(*fixed));
  }
  if (fixed) return *fixed;
  if (draw.percent(7)) return 2;
  // Either x's rows or those of an `out` without the counts may be whole wide loads.
  const std::int64_t width = draw_width(draw, most);
  return width < 2 || draw.percent(50) ? width + 2 : width;
}

/// Far fewer sequences than rows, about as many, or far more and so mostly empty.
std::vector<std::int64_t> draw_lod(Draw& draw, std::int64_t rows) {
  const auto most = draw.one_of<std::int64_t>({3, rows / 8 + 2, rows + 2, 5 * rows + 2});
  const std::int64_t sequences = std::max<std::int64_t>(draw_size(draw, most), rows > 0 ? 1 : 0);
  const bool is_bunched = draw.percent(25);
  const std::array<std::int64_t, 3> bunches{0, draw.between(0, rows), rows};
  std::vector<std::int64_t> lod(sequences + 1);
  for (std::int64_t& start : lod) {
    start = is_bunched && draw.below(3) > 0 ? bunches.at(draw.below(3)) : draw.below(rows + 1);
  }
  std::ranges::sort(lod);
  lod.back() = rows;
  lod.front() = 0;
  return lod;
}

/// Real counts are whole and not negative, and a logarithm of anything below -1 says little.
void make_counts(Draw& draw, Tensor& x) {
  const std::int64_t most = std::int64_t{1} << draw.between(1, 15);
  const bool are_whole = draw.percent(50);
  for (std::int64_t i = 0; i < 2 * x.shape()[0]; ++i) {
    const std::int64_t flat = i / 2 * x.shape()[1] + i % 2;
    x.set(flat, are_whole ? static_cast<Wide>(draw.below(most)) : std::abs(x.get(flat)));
  }
}

/// Any bits, so NaNs with payloads too, which a copy through arithmetic would change.
void scramble(Draw& draw, Tensor& tensor) {
  for (std::byte& byte : tensor.bytes()) {
    byte = static_cast<std::byte>(draw.below(4) == 0 ? 0xff : draw.below(256));
  }
}

struct Facts {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  bool use_cvm = false;
  bool has_any_bits = false;
  std::vector<std::int64_t> lod{};
};

Classes classes_of(Pass pass, const Facts& f) {
  Classes classes{{"use_cvm", f.use_cvm},
                  {"no use_cvm", !f.use_cvm},
                  {"no rows", f.rows == 0},
                  {"over 65,535 rows", f.rows > 65'535},
                  {"width 2", f.width == 2},
                  {"an odd width", f.width % 2 == 1},
                  {"a width over 1,024", f.width > 1024},
                  {"random bits", f.has_any_bits}};
  if (pass == Pass::forward) return classes;
  const std::vector<std::int64_t>& lod = f.lod;
  const bool has_rows = lod.size() > 1 && f.rows > 0;
  const auto repeated = std::ranges::adjacent_find(
      lod, [](const auto& start, const auto& next) { return start == next && start > 0; });
  classes.insert(classes.end(),
                 {{"no lod", lod.empty()},
                  {"an empty first sequence", has_rows && lod[1] == 0},
                  {"an empty last sequence", has_rows && lod.end()[-2] == f.rows},
                  {"an empty sequence within", repeated != lod.end() && *repeated < f.rows},
                  {"more sequences than rows", std::ssize(lod) > f.rows + 1},
                  {"no sequences", lod.size() == 1}});
  return classes;
}

}  // namespace

Classes all_classes(Pass pass) { return classes_of(pass, {}); }

Classes classify(Pass pass, const Case& c) {
  const ByName<std::int64_t> size = sizes(pass, c);
  Facts facts{size.at("rows"), size.at("cols"), uses_cvm(c.attributes)};
  if (c.inputs.contains("lod")) facts.lod = c.input("lod").indices();
  return classes_of(pass, facts);
}

Generated generate(Pass pass, Draw& draw, const Request& request) {
  const Where& where = request.where;
  const Scale scale = draw_scale(draw);
  const bool use_cvm = draw.percent(50);
  Facts facts{draw_rows(draw, where, "rows", scale.rows), draw_row_width(draw, where, scale.width),
              where.draw_flag(draw, "use_cvm").value_or(use_cvm), draw.percent(12)};
  const ValueClass values = draw_value_class(draw, request.dtype);
  Generated generated;
  Case& c = generated.c = {request.dtype, {}, {{"use_cvm", std::int64_t{facts.use_cvm}}}};

  if (pass == Pass::forward) {
    c.outputs = {"out"};
    draw_operands(draw, {{"x", {facts.rows, facts.width}}}, values, generated);
  } else {
    c.outputs = {"x_grad"};
    const bool has_lod = draw.percent(60);
    if (where.draw_flag(draw, "lod").value_or(has_lod)) facts.lod = draw_lod(draw, facts.rows);
    const std::int64_t sequences = facts.lod.empty() ? facts.rows : std::ssize(facts.lod) - 1;
    draw_operands(draw,
                  {{"cvm", {sequences, 2}},
                   {"out_grad", {facts.rows, facts.width - (facts.use_cvm ? 0 : 2)}}},
                  values, generated);
  }
  for (auto& [name, tensor] : c.inputs) {
    if (facts.has_any_bits) scramble(draw, tensor);
    if (name == "x" && draw.percent(60)) make_counts(draw, tensor);
  }
  if (!facts.lod.empty()) {
    const DType dtype = parse_dtype(draw_choice(draw, Setting::index_dtype(), where, generated));
    c.inputs["lod"] = Tensor::of_indices(dtype, facts.lod);
  }
  add_reached(generated, classes_of(pass, facts));
  return generated;
}

}  // namespace backcheck::properties::cvm
