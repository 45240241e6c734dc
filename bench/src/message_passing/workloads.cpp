#include <fmt/format.h>

#include "graphs.hpp"
#include "large/cases.hpp"
#include "message_passing/sample.hpp"

namespace backcheck::bench {
namespace {

constexpr const char* kForward = "send_ue_recv";
constexpr const char* kBackward = "send_ue_recv_grad";

/// The message passing of a well-known layer.
struct Layer {
  std::string name;
  Shape x;
  std::optional<Shape> y;
  std::string message_op;
  std::string reduce_op;
  bool learns_y = true;

  Shape message() const {
    Shape both = x;
    for (int axis = 0; y && axis < y->rank(); ++axis)
      both = both.with_size(axis, std::max(x[axis], (*y)[axis]));
    return both;
  }
};

std::vector<Layer> five_layers() {
  return {{"gcn", {128}, Shape{1}, "mul", "sum"},
          {"gat", {8, 16}, Shape{8, 1}, "mul", "sum"},
          {"gine", {64}, Shape{64}, "add", "sum"},
          {"cfconv", {64}, Shape{64}, "mul", "sum"},
          {"pna", {64}, Shape{64}, "add", "max"}};
}

struct GraphSource {
  std::string name;
  std::int64_t src_rows;
  std::int64_t dst_rows;
  std::function<EdgeList(int)> make;
  int count = 1;
};

using IndexSets = std::vector<std::shared_ptr<const IndexSet>>;

IndexSets make_index_sets(const GraphSource& source) {
  IndexSets sets;
  for (int i = 0; i < source.count; ++i) {
    const EdgeList edges = source.make(i);
    sets.push_back(std::make_shared<const IndexSet>(
        IndexSet{source.name + " " + std::to_string(i),
                 {{"src_index", Tensor::of_indices(DType::int32, edges.src)},
                  {"dst_index", Tensor::of_indices(DType::int32, edges.dst)}}}));
  }
  return sets;
}

std::int64_t floor_bytes(const Problem& problem, bool is_backward) {
  const bool is_linear = problem.attributes.text("message_op") != "mul" &&
                         problem.attributes.text("reduce_op") != "max" &&
                         problem.attributes.text("reduce_op") != "min";
  const bool reads_operands = !is_backward || !is_linear || problem.is_training_step();
  return reads_operands ? problem.bytes_without({}) : problem.bytes_without({"x", "y"});
}

Problem make_problem(const GraphSource& graph, const IndexSets& sets, const Layer& layer,
                     DType dtype, bool is_backward) {
  const std::int64_t edges = sets.front()->tensors.at("src_index").size();
  Problem problem{dtype,
                  {{"message_op", layer.message_op},
                   {"reduce_op", layer.reduce_op},
                   {"out_size", graph.dst_rows}},
                  sets};
  const TensorSpec x{dtype, layer.x.stacked(graph.src_rows)};
  const TensorSpec out{dtype, layer.message().stacked(graph.dst_rows)};
  problem.add_values("x", x.shape);
  if (layer.y) problem.add_values("y", layer.y->stacked(edges));
  if (is_backward) {
    problem.attributes.set("ties", "all");
    problem.add_values("out_grad", out.shape);
    problem.outputs["x_grad"] = x;
    if (layer.y && layer.learns_y) problem.outputs["y_grad"] = {dtype, layer.y->stacked(edges)};
    if (layer.reduce_op != "sum") problem.forward_outputs["out"] = out;
    if (layer.reduce_op == "mean") {
      problem.forward_outputs["dst_count"] = {DType::int32, {graph.dst_rows}};
    }
  } else {
    problem.outputs["out"] = out;
  }
  problem.samples.push_back(
      sample_message_passing(problem, is_backward, is_backward ? graph.src_rows : graph.dst_rows));
  problem.has_python_peers = true;
  problem.sizes = {
      {"nodes", graph.src_rows}, {"edges", edges}, {"features", layer.message().elements()}};
  problem.floor_bytes = floor_bytes(problem, is_backward);
  return problem;
}

class WorkloadList {
 public:
  explicit WorkloadList(std::vector<DType> dtypes) : dtypes_(std::move(dtypes)) {}

  void add(const std::string& suite, const GraphSource& graph, const std::vector<Layer>& layers,
           const std::string& prefix = "") {
    for (const bool is_backward : {true, false}) {
      if (!is_backward && graph.count > 1) continue;
      for (const DType dtype : dtypes_) {
        for (const Layer& layer : layers) {
          all.push_back({is_backward ? kBackward : kForward, suite, prefix + layer.name, dtype,
                         [=, cache = cache_] {
                           const IndexSets& sets =
                               cache->get(graph.name, [&] { return make_index_sets(graph); });
                           return make_problem(graph, sets, layer, dtype, is_backward);
                         }});
        }
      }
    }
  }

  std::vector<Workload> all;

 private:
  std::vector<DType> dtypes_;
  std::shared_ptr<LastMade<IndexSets>> cache_ = std::make_shared<LastMade<IndexSets>>();
};

GraphSource rmat_source(int nodes_log2) {
  const std::int64_t nodes = std::int64_t{1} << nodes_log2;
  return {"rmat", nodes, nodes, [=](int) { return rmat_graph(nodes_log2, 16 * nodes); }};
}

void add_minibatch(WorkloadList& list, const std::string& name, std::int64_t edges) {
  constexpr std::int64_t kFanIn = 10;
  constexpr int kBatches = 8;
  list.add("minibatch",
           {"minibatch " + name, edges / 2, edges / kFanIn,
            [=](int batch) { return sampled_graph(edges / 2, edges, kFanIn, batch); }, kBatches},
           {{name, {128}, std::nullopt, "copy", "mean"}});
}

void add_gpu_suites(WorkloadList& list) {
  constexpr std::int64_t kNodes = 1 << 20;
  list.add("rmat", rmat_source(20), five_layers());
  list.add("uniform",
           {"uniform", kNodes, kNodes, [](int) { return uniform_graph(kNodes, 16 * kNodes); }},
           five_layers());

  // The same sizes twice: the two times should be alike.
  constexpr std::int64_t kFewer = 1 << 17;
  const std::vector<Layer> narrow{{"gcn32", {32}, Shape{1}, "mul", "sum"}};
  list.add("balance", {"hub", kFewer, kFewer, [](int) { return hub_graph(kFewer, 16 * kFewer); }},
           narrow, "hub-");
  list.add("balance",
           {"even", kFewer, kFewer, [](int) { return uniform_graph(kFewer, 16 * kFewer); }}, narrow,
           "even-");
  add_minibatch(list, "100k", 100'000);
  add_minibatch(list, "1M", 1'000'000);
}

/// Ties are always `all`: a sample lacks the edges among which the other rules would choose.
std::vector<Workload> drawn_workloads(const DrawnRow& drawn, const Options& options) {
  const Attributes& row = drawn.fields;
  const std::int64_t nodes = row.integer("nodes");
  Layer layer{"",
              row.shape("x"),
              std::nullopt,
              row.text("message_op"),
              row.text("reduce_op"),
              row.flag_or("learns_y", false)};
  if (row.contains("y")) layer.y = row.shape("y");
  WorkloadList list(chosen_types(options, {drawn.dtype}));
  list.add("drawn", {drawn.name, nodes, nodes, [row](int) { return drawn_graph(row); }}, {layer},
           fmt::format("{}-{}-{}", drawn.name, layer.message_op, layer.reduce_op));
  return list.all;
}

}  // namespace

std::vector<Workload> message_passing_workloads(const Options& options, DeviceKind device) {
  WorkloadList list(chosen_types(options, {DType::float32, DType::float16}));
  if (device == DeviceKind::cuda) {
    add_gpu_suites(list);
  } else {
    list.add("small-rmat", rmat_source(10), five_layers());
  }
  add_minibatch(list, "10k", 10'000);
  for (const NamedPattern& input : options.inputs) {
    const Pattern& pattern = input.pattern;
    list.add("real",
             {"file " + input.name, pattern.rows, pattern.cols,
              [&pattern](int) { return EdgeList{pattern.row, pattern.col}; }},
             five_layers(), input.name + "-");
  }
  for (const DrawnRow& row : options.drawn) {
    if (row.op == kForward)
      std::ranges::move(drawn_workloads(row, options), std::back_inserter(list.all));
  }
  return list.all;
}

std::vector<LargeCase> message_passing_large_cases() {
  std::vector<LargeCase> all;
  const auto add = [&](Tier tier, std::int64_t nodes, std::int64_t edges, const Layer& layer) {
    const auto make_graph = tier == Tier::long_sum ? hub_graph : twin_graph;
    const GraphSource graph{"large", nodes, nodes, [=](int) { return make_graph(nodes, edges); }};
    const std::string name = fmt::format("{} nodes, {} edges, {} features, {}, {}", nodes, edges,
                                         layer.x.elements(), layer.message_op, layer.reduce_op);
    for (const bool is_backward : {false, true}) {
      all.push_back({is_backward ? kBackward : kForward, tier, name, [=](DType dtype) {
                       return with_small_integers(
                           make_problem(graph, make_index_sets(graph), layer, dtype, is_backward));
                     }});
    }
  };
  add(Tier::offsets, kManyRows, kManyRows, {"", {kWide}, Shape{1}, "mul", "sum"});
  add(Tier::offsets, 1 << 17, kManyRows, {"", {kWide}, Shape{kWide}, "mul", "sum"});
  add(Tier::offsets, 1 << 17, kManyRows, {"", {kWide}, Shape{kWide}, "add", "max"});
  add(Tier::grid, kLongIndexedSide, kLongIndexedSide, {"", {2}, Shape{2}, "mul", "sum"});
  // The hubs have nine edges in ten.
  add(Tier::long_sum, 64, kLongSum / 9 * 10, {"", {2}, Shape{2}, "mul", "sum"});
  return all;
}

}  // namespace backcheck::bench
