#include <algorithm>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/generators.hpp>

#include "common/scales.hpp"
#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

constexpr std::int64_t kMostElements = 1 << 22;

/// Upper limits. Most cases are small, since those find most faults and cost least.
struct Scale {
  std::int64_t edges;
  std::int64_t nodes;
  std::int64_t features;
  std::int64_t least_edges = 0;

  bool is_vast() const { return std::max({edges, nodes, features}) == kVast; }
};

Scale draw_scale(const Draw& draw) {
  return in_turn<Scale>(draw, {10, 5, 8},
                        {{92, {40, 17, 40}},
                         {52, {160, 40, 72}},
                         {24, {40, 9, 520}},
                         {5, {9, 4, 4200}},
                         {22, {1100, 130, 24}},
                         {7, {1100, 40, 136}},
                         {1, {300, 40, 1100}},
                         {4, {300, 1100, 16}},
                         {3, {9000, 1100, 16}},
                         {22, {5200, 2, 3, 2048}},
                         {1, {3, 2, kVast}},
                         {1, {kVast, 1, 2}},
                         {1, {kVast, 300, 4}},
                         {1, {1100, kVast, 3}},
                         {1, {kVast, kVast, 2}}});
}

struct GraphDraft {
  std::int64_t src_rows;
  std::optional<std::int64_t> out_size;
  EdgeList edges;

  std::int64_t dst_rows() const { return out_size.value_or(src_rows); }
};

GraphDraft draw_graph(Draw& draw, const Scale& scale, const Where& where, bool wants_exact_mean) {
  const auto fixed_nodes = where.draw_count(draw, "nodes");
  const auto fixed_edges = where.draw_count(draw, "edges");
  GraphDraft graph{fixed_nodes ? *fixed_nodes : draw_size(draw, scale.nodes),
                   where.draw_count(draw, "out_size"),
                   {}};
  std::int64_t count = fixed_edges
                           ? *fixed_edges
                           : scale.least_edges + draw_size(draw, scale.edges - scale.least_edges);
  if (!fixed_nodes && !graph.out_size && draw.percent(55))
    graph.out_size = draw_size(draw, scale.nodes);
  if (fixed_edges > 0) {
    if (!fixed_nodes) graph.src_rows = std::max<std::int64_t>(graph.src_rows, 1);
    if (graph.out_size == 0 && !where.clauses().contains("out_size")) graph.out_size = 1;
  }
  if (graph.src_rows == 0 || graph.dst_rows() == 0) {
    if (fixed_edges > 0)
      throw InvalidArgument("--where edges", "0 where nodes or out_size is 0",
                            std::to_string(count));
    count = 0;
  }
  graph.edges = draw_edges(draw, count, graph.src_rows, graph.dst_rows());
  if (wants_exact_mean && !fixed_edges) trim_to_power_of_two_degrees(graph.edges, graph.dst_rows());
  return graph;
}

GraphDraft graph_of(const Pattern& pattern, const Where& where) {
  where.require_free({"nodes", "edges", "out_size"});
  return {pattern.rows,
          pattern.rows == pattern.cols ? std::nullopt : std::optional(pattern.cols),
          {pattern.row, pattern.col}};
}

}  // namespace

std::vector<Setting> settings(Pass pass) {
  std::vector<Setting> all{Setting::one_of("message_op", {"copy", "add", "sub", "mul", "div"}),
                           Setting::one_of("reduce_op", {"sum", "mean", "max", "min"}),
                           {"out_size"},
                           Setting::index_dtype(),
                           Setting::size("nodes"),
                           Setting::size("edges"),
                           Setting::size("features")};
  if (pass == Pass::backward) {
    all.insert(all.begin() + 2, Setting::one_of("ties", {"all", "first", "split"}));
  }
  return all;
}

std::vector<std::string> choices(Pass pass, const std::string& name, DType dtype,
                                 const Where& where) {
  const std::vector<Setting> all = settings(pass);
  auto allowed = where.filter(name, std::ranges::find(all, name, &Setting::name)->choices);
  if (is_integer(dtype)) {
    std::erase(allowed, "div");
    std::erase(allowed, "split");
  }
  return allowed;
}

std::vector<std::string> draw_outputs(Pass pass, Draw& draw, bool has_y) {
  using Names = std::vector<std::string>;
  if (pass == Pass::forward) return draw.percent(70) ? Names{"dst_count", "out"} : Names{"out"};
  if (!has_y) return {"x_grad"};
  return draw.weighted<Names>({{70, {"x_grad", "y_grad"}}, {15, {"x_grad"}}, {15, {"y_grad"}}});
}

std::vector<DType> dtypes(Pass pass, const Where& where) {
  using enum DType;
  const bool has_integer_cases =
      !choices(pass, "message_op", int32, where).empty() &&
      (pass == Pass::forward || !choices(pass, "ties", int32, where).empty());
  if (has_integer_cases) return {float32, float16, bfloat16, float64, int32, int64};
  return {float32, float16, bfloat16, float64};
}

Generated generate(Pass pass, Draw& draw, const Request& request) {
  const DType dtype = request.dtype;
  Generated generated{{dtype}, {}};
  Case& c = generated.c;
  DType index_dtype = DType::int32;
  for (const Setting& setting : settings(pass)) {
    if (setting.choices.empty()) continue;
    const std::string choice = draw.one_of(choices(pass, setting.name, dtype, request.where));
    generated.classes.push_back(setting.name + "=" + choice);
    if (setting.is_attribute) {
      c.attributes.set(setting.name, choice);
    } else {
      index_dtype = parse_dtype(choice);
    }
  }
  const std::string message_op = c.attributes.text("message_op");
  const bool has_y = message_op != "copy";
  const Scale scale = draw_scale(draw);
  const ValueClass values = draw_values_for(draw, dtype, scale.is_vast());
  const bool wants_exact_mean = aims_at_exactness(values) && !is_integer(dtype) &&
                                c.attributes.text("reduce_op") == "mean" && !scale.is_vast() &&
                                draw.percent(70);

  const GraphDraft graph = request.pattern != nullptr
                               ? graph_of(*request.pattern, request.where)
                               : draw_graph(draw, scale, request.where, wants_exact_mean);
  if (graph.out_size) c.attributes.set("out_size", *graph.out_size);
  c.inputs["src_index"] = Tensor::of_indices(index_dtype, graph.edges.src);
  c.inputs["dst_index"] = Tensor::of_indices(index_dtype, graph.edges.dst);

  const auto fixed_features = request.where.draw_count(draw, "features");
  // The user may have fixed a graph far larger than the scale's.
  const std::int64_t rows =
      std::max({std::ssize(graph.edges.src), graph.src_rows, graph.dst_rows()});
  const std::int64_t most = request.pattern != nullptr
                                ? most_width_on(draw, *request.pattern)
                                : std::min(scale.features, 8 + kMostElements / (rows + 1));
  const ShapePair shapes =
      fixed_features ? draw_broadcast_to(draw, *fixed_features) : draw_broadcast(draw, most);
  const Shape features = detail::broadcast(shapes.left, shapes.right).value_or(Shape());

  std::vector<std::pair<std::string, Shape>> operands{
      {"x", (has_y ? shapes.left : features).stacked(graph.src_rows)}};
  if (has_y) operands.emplace_back("y", shapes.right.stacked(std::ssize(graph.edges.src)));
  if (pass == Pass::backward) operands.emplace_back("out_grad", features.stacked(graph.dst_rows()));
  const std::string leader = draw.one_of(operands).first;
  for (const auto& [name, shape] : operands) {
    c.inputs[name] = draw_values(draw, {dtype, shape}, values,
                                 {name == leader, name == "y" && message_op == "div"});
  }
  c.outputs = draw_outputs(pass, draw, has_y);

  add_reached(generated, values);
  add_reached(generated, classify(c));
  return generated;
}

}  // namespace backcheck::properties::message_passing
