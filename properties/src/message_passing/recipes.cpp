// Message passing at working sizes.
#include "message_passing/recipes.hpp"

#include <algorithm>
#include <set>

#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

void draw_call(Pass pass, Draw& draw, const Where& where, Case& c) {
  for (const Setting& setting : settings(pass)) {
    if (!setting.is_attribute || setting.choices.empty()) continue;
    c.attributes.set(setting.name, draw.one_of(choices(pass, setting.name, c.dtype, where)));
  }
  c.outputs = draw_outputs(pass, draw, c.attributes.text("message_op") != "copy");
  std::string& has_out_size = c.recipe.value().choices.at("with_out_size");
  if (where.clauses().contains("nodes")) has_out_size = "no";
  if (where.clauses().contains("out_size")) has_out_size = "yes";
}

Cost cost(const Case& c) {
  const double edges = size_in(c, "edges");
  const double features = size_in(c, "features");
  const ByName<std::string>& choices = c.recipe.value().choices;
  const bool has_narrow_y =
      c.attributes.text("message_op") == "copy" || choices.at("shapes") == "y per edge";
  const double y_width = has_narrow_y ? 1 : choices.at("shapes") == "y per head" ? 8 : features;
  const bool has_hub = choices.at("sources") == "hub" || choices.at("destinations") == "hub";
  const double nodes = size_in(c, "nodes");
  const double out_size = choices.at("with_out_size") == "yes" ? size_in(c, "out_size") : nodes;
  return {std::max(edges * std::min(y_width, features), std::max(nodes, out_size) * features),
          edges * features, has_hub ? edges : edges / std::min(nodes, out_size)};
}

std::vector<Case> for_tuned_kernels(Pass pass, DType dtype) {
  std::vector<Case> cases;
  const auto add = [&](const std::string& message, const char* reduce, const char* shapes,
                       std::int64_t edges, std::int64_t features) {
    Attributes attributes{{"message_op", message}, {"reduce_op", reduce}};
    std::vector<std::string> outputs{pass == Pass::forward ? "out" : "x_grad"};
    if (pass == Pass::backward) attributes.set("ties", "first");
    if (pass == Pass::backward && message != "copy") outputs.emplace_back("y_grad");
    const std::int64_t nodes = edges / 16;
    cases.push_back(recipe_case(
        dtype, {{"nodes", nodes}, {"out_size", nodes}, {"edges", edges}, {"features", features}},
        {{"shapes", shapes}}, attributes, outputs));
  };
  const auto add_each_reduction = [&](const std::string& message, const char* shapes,
                                      std::int64_t features) {
    add(message, "sum", shapes, 5000, features);
    add(message, "max", shapes, 5000, features);
    if (pass == Pass::forward || is_integer(dtype)) return;
    add(message, "min", shapes, 5000, features);
    cases.back().attributes.set("ties", "split");
  };
  // A kernel is compiled for each size of packet, kind of message and reduction, and shape of y.
  const auto packet = static_cast<std::int64_t>(16 / size_of(dtype));
  for (const std::int64_t width : {2 * packet, 3 * packet / 2, std::int64_t{5}}) {
    for (const std::string& message : choices(pass, "message_op", dtype, {})) {
      add_each_reduction(message, "same", width);
      add_each_reduction(message, "y per head", 8 * width);
    }
  }
  for (const std::int64_t length : {3, 4, 5, 6, 7, 8, 9, 16, 24}) {
    add_each_reduction("mul", "outer", 8 * length);
  }
  // Lanes that idle, a whole warp of them, and more channels than that holds.
  for (const std::int64_t features : {24 * 7, 40 * 9, 128 * 16, 296 * 9}) {
    add_each_reduction("mul", "outer of channels", features);
  }
  // Rows of y_grad that end inside a sector, in each size of packet, alone and beside x_grad.
  for (const std::int64_t width : {40, 100, 47, 602}) {
    for (const char* message : {"sub", "mul", "div"}) {
      if (pass == Pass::forward || is_integer(dtype)) continue;
      add(message, "mean", "same", 1000, width);
      cases.back().outputs = {"y_grad"};
      if (width <= 100) add(message, "sum", "same", 270'000, width);
    }
  }
  add("mul", "mean", "outer of channels", 5000, 360);
  add("add", "sum", "outer", 5000, 24);
  // The walk's extremes, with each size of packet. A hub spans blocks, and without one most rows
  // are masked.
  for (const auto& [ties, destinations] :
       {std::pair{"all", "hub"}, {"split", "hub"}, {"split", "uniform"}, {"first", "uniform"}}) {
    for (const std::int64_t more :
         std::set<std::int64_t>{-6 * packet, -4 * packet, 0, 8 * packet, packet / 2, 2, 1}) {
      if (is_integer(dtype) || dtype == DType::float64) continue;
      for (const char* message : {"copy", "mul"}) {
        add(message, "min", "y per edge", 50'000, 8 * packet + more);
        cases.back().recipe.value().choices["destinations"] = destinations;
        if (pass == Pass::backward) cases.back().attributes.set("ties", ties);
      }
    }
  }
  // Tiles that are narrowed for L2, of whole cache lines and not.
  for (const std::int64_t features : {256, 300}) {
    for (const auto& [message, reduce] :
         {std::pair{"mul", "sum"}, {"mul", "max"}, {"copy", "max"}}) {
      if (dtype != DType::float32) continue;
      add(message, reduce, "y per edge", 1'400'000, features);
      auto& sizes = cases.back().recipe.value().sizes;
      sizes["nodes"] = sizes["out_size"] = 42'000;
    }
  }
  // Routed gradients of edges, in each size of unit.
  if (pass == Pass::backward && !is_integer(dtype))
    add("mul", "sum", "y per edge", packet << 20, 8);
  if (pass == Pass::backward && dtype == DType::float16) {
    add("mul", "sum", "y per head", 1 << 20, 64);
    add("mul", "sum", "y per head", 3 << 19, 18);
    add("mul", "sum", "y per edge", packet << 20, 4);  // too narrow for the walk
  }
  return cases;
}

}  // namespace

WorkingSizes working_sizes(Pass pass) {
  // Small integers then sum to less than 2^31.
  constexpr double kUsual = 0x1p27;
  return {
      .extents = {{"nodes"}, {"out_size"}, {"edges", 1, true}, {"features"}},
      .choices = {Setting::one_of("shapes",
                                  {"same", "y per edge", "y per head", "y per column", "x per node",
                                   "x per head", "outer", "outer of channels"}),
                  Setting::one_of("with_out_size", {"no", "yes"}), spread_choice("sources"),
                  spread_choice("destinations"), Setting::index_dtype(), values_choice()},
      .aims = {{4, {{129, 1 << 20}, {129, 1 << 20}, {1 << 12, 1 << 22}, {8, 1024}}, kUsual},
               {3,
                {{129, 1 << 18}, {129, 1 << 18}, {1 << 12, 1 << 20}, {8, 512}},
                kUsual,
                {{"shapes", "same"}}},
               {1, {{1, 256}, {1, 256}, {1 << 16, 1 << 22}, {1, 256}}, kUsual},
               {1, {{16, 4096}, {16, 4096}, {256, 1 << 14}, {1024, 1 << 16}}, kUsual},
               {1, {{1 << 14, 1 << 22}, {1 << 14, 1 << 22}, {1 << 20, 1 << 24}, {1, 16}}, kUsual},
               // Many small gradients of edges, far apart, take a detour of their own.
               {1,
                {{1 << 12, 1 << 20}, {1 << 12, 1 << 20}, {1 << 22, 1 << 23}, {8, 32}},
                kUsual,
                {{"shapes", "y per head"}, {"sources", "uniform"}}}},
      .draw = std::bind_front(draw_call, pass),
      .cost = cost,
      .make = std::bind_front(make, pass),
      .for_tuned_kernels = std::bind_front(for_tuned_kernels, pass)};
}

}  // namespace backcheck::properties::message_passing
