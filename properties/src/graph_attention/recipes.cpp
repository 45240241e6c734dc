// Graph attention at working sizes.
#include "graph_attention/recipes.hpp"

#include <algorithm>

#include "graph_attention/family.hpp"

namespace backcheck::properties::graph_attention {
namespace {

void draw_call(Pass pass, Draw& draw, const Where& where, Case& c) {
  const std::string score = draw.one_of(where.filter("score", {"dot", "additive"}));
  c.attributes.set("score", score);
  const char* scalar = score == "dot" ? "scale" : "negative_slope";
  c.attributes.set(scalar, where.draw_real(draw, scalar).value_or(score == "dot" ? 0.125 : 0.25));
  std::string& widths = c.recipe.value().choices.at("widths");
  if (widths == "single" && score == "dot") widths = "same";
  if (where.clauses().contains("key_width")) widths = "own";
  c.outputs = draw_outputs(pass, draw, optional_inputs_of(c));
}

Cost cost(const Case& c) {
  // A term here takes the oracles and the reference about as long as this many of a product.
  constexpr double kEffort = 4;
  const AttentionSizes sizes = sizes_of_recipe(c);
  const auto per_edge = static_cast<double>(sizes.edges) * static_cast<double>(sizes.heads);
  const auto width = static_cast<double>(std::max(sizes.key_width, sizes.value_width));
  const bool has_edge_features = std::ranges::any_of(
      optional_inputs_of(c), [](const std::string& name) { return name.starts_with("edge_"); });
  const double nodes = std::max(size_in(c, "sources"), size_in(c, "destinations"));
  return {std::max(per_edge * (has_edge_features ? width : 1), nodes * size_in(c, "heads") * width),
          kEffort * per_edge * static_cast<double>(sizes.key_width + sizes.value_width), width};
}

/// A kernel is compiled for each kind of score, and for operands that are plain, that lie along
/// the edges too, or that are not packed.
std::vector<Case> for_tuned_kernels(Pass pass, DType dtype) {
  std::vector<Case> cases;
  for (const auto& [score, widths] :
       {std::pair("dot", "same"), std::pair("additive", "same"), std::pair("additive", "single")}) {
    for (const auto& [edge_inputs, width] : {std::pair("none", 16), std::pair("all", 16),
                                             std::pair("all", 7), std::pair("none", 264)}) {
      Case& c = cases.emplace_back(recipe_case(dtype,
                                               {{"sources", 300},
                                                {"destinations", 200},
                                                {"edges", 5000},
                                                {"heads", 3},
                                                {"key_width", width},
                                                {"value_width", width}},
                                               {{"widths", widths},
                                                {"edge_inputs", edge_inputs},
                                                {"with_weight", "yes"},
                                                {"source_spread", "power law"},
                                                {"destination_spread", "hub"}},
                                               {{"score", score}}, {}));
      c.outputs = all_outputs(pass, optional_inputs_of(c));
    }
  }
  // A hub that spans so many blocks that their parts are folded.
  cases.push_back(cases.front());
  cases.back().recipe.value().sizes["edges"] = 1'600'000;
  return cases;
}

}  // namespace

AttentionSizes sizes_of_recipe(const Case& c) {
  const Recipe& recipe = c.recipe.value();
  const auto& sizes = recipe.sizes;
  const std::string& widths = recipe.choices.at("widths");
  const std::int64_t key_width = sizes.at(widths == "own" ? "key_width" : "value_width");
  return {sizes.at("destinations"),
          sizes.at("sources"),
          sizes.at("edges"),
          sizes.at("heads"),
          widths == "single" ? 1 : key_width,
          sizes.at("value_width")};
}

std::vector<std::string> optional_inputs_of(const Case& c) {
  const ByName<std::string>& choices = c.recipe.value().choices;
  const std::string& edge_inputs = choices.at("edge_inputs");
  std::vector<std::string> names;
  for (const char* name : {"edge_key", "edge_value", "bias", "keep"}) {
    if (edge_inputs == "all" ||
        (edge_inputs == "some" && choices.at("some").find(name) != std::string::npos)) {
      names.emplace_back(name);
    }
  }
  if (choices.at("with_weight") == "yes" && score_of(c.attributes) == Score::additive) {
    names.emplace_back("weight");
  }
  return names;
}

WorkingSizes working_sizes(Pass pass) {
  constexpr double kUsual = 0x1p28;
  return {
      .extents = {{"sources"},
                  {"destinations"},
                  {"edges", 1, true},
                  {"heads"},
                  {"key_width"},
                  {"value_width"}},
      .choices = {Setting::one_of("edge_inputs", {"none", "some", "all"}),
                  Setting::one_of("some", {"bias", "keep", "edge_key", "edge_value",
                                           "bias and keep", "edge_key and edge_value"}),
                  Setting::one_of("with_weight", {"no", "yes"}),
                  Setting::one_of("widths", {"own", "same", "single"}),
                  Setting::one_of("scores", {"varied", "level"}), spread_choice("source_spread"),
                  spread_choice("destination_spread"), Setting::index_dtype(), values_choice()},
      .aims =
          {{5,
            {{129, 1 << 18}, {129, 1 << 18}, {1 << 12, 1 << 21}, {1, 16}, {8, 128}, {8, 128}},
            kUsual,
            {{"scores", "varied"}}},
           {2, {{1, 256}, {1, 256}, {1 << 16, 1 << 21}, {1, 8}, {1, 64}, {1, 64}}, kUsual},
           {1, {{16, 4096}, {16, 4096}, {256, 1 << 14}, {1, 4}, {128, 2048}, {128, 2048}}, kUsual},
           {1, {{16, 4096}, {16, 4096}, {256, 1 << 14}, {16, 1024}, {1, 32}, {1, 32}}, kUsual},
           {1,
            {{1 << 14, 1 << 21}, {1 << 14, 1 << 21}, {1 << 18, 1 << 22}, {1, 4}, {1, 16}, {1, 16}},
            kUsual}},
      .draw = std::bind_front(draw_call, pass),
      .cost = cost,
      .make = std::bind_front(make, pass),
      .for_tuned_kernels = std::bind_front(for_tuned_kernels, pass)};
}

}  // namespace backcheck::properties::graph_attention
