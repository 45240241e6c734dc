// The public calls: check, lay out the workspace, sort if there is no plan, dispatch, launch.
#include <backcheck/cuda/message_passing.hpp>

#include "common/status.hpp"
#include "message_passing/launchers.hpp"
#include "message_passing/plan.hpp"
#include "message_passing/pointers.hpp"
#include "message_passing/walks.hpp"

namespace backcheck::gpu {
namespace {

/// What differs between the two directions when a call is laid out.
struct Direction {
  Graph graph;
  bool by_source;
  bool has_features;
  bool walks_edges;
  std::int64_t winners_to_find;
};

Graph graph_of(const Messages& m, const TensorView& out) {
  return {m.src_index, m.dst_index, narrow_count("rows of x", m.x.shape[0]),
          narrow_count("rows of out", out.shape[0])};
}

Direction direction_of(const SendUeRecvArgs& args) {
  const Messages& m = args.messages;
  const bool has_features = args.out.shape.elements() > 0;
  return {graph_of(m, args.out), false, has_features,
          m.src_index.shape[0] > 0 && (has_features || args.dst_count), 0};
}

Direction direction_of(const SendUeRecvGradArgs& args) {
  const Messages& m = args.messages;
  const bool has_features = args.out_grad.shape.elements() > 0;
  return {graph_of(m, args.out_grad), true, has_features,
          m.src_index.shape[0] > 0 && has_features && (args.x_grad || args.y_grad),
          lacks_winners(args) ? args.out_grad.shape.elements() : 0};
}

SendUeRecvArgs checked(const SendUeRecvArgs& args, bool /*has_plan*/) {
  check(args);
  return args;
}

SendUeRecvGradArgs checked(SendUeRecvGradArgs args, bool has_plan) {
  check(args);
  if (args.winners && has_plan && !can_read_winners(args)) args.winners.reset();
  return args;
}

class Workspace {
 public:
  template <class Args>
  Workspace(const Args& args, bool has_plan, DeviceBytes buffer) : memory_(buffer) {
    direction_ = direction_of(args);
    if (!direction_.walks_edges) return;
    const Graph& graph = direction_.graph;
    const int edges = narrow_count("edges", graph.src_index.shape[0]);
    winners_ = memory_.take<unsigned>(direction_.winners_to_find);
    if (has_plan && direction_.has_features) walks_ = Walks::of(args, graph, winners_, memory_);
    if (direction_.has_features && !walks_) carve_runs(args, edges, has_plan);
    if (!has_plan) {
      const std::int64_t rows = direction_.by_source ? graph.src_rows : graph.dst_rows;
      sorted_ = SortedEdges::carve(memory_, edges, static_cast<int>(rows));
      scratch_ = SortScratch::carve(memory_, edges);
    }
  }

  const Carver& memory() const { return memory_; }
  const Direction& direction() const { return direction_; }
  void* carries() const { return carries_; }
  unsigned* winners() const { return winners_; }
  /// Null if the call goes by equal runs of edges.
  const Walks* walks() const { return walks_ ? &*walks_ : nullptr; }

  Routing routing(const EdgeRoutes& routes, void* results, int row_bytes) const {
    if (routes.slot_of_edge == nullptr || row_bytes == 0) return {};
    return {routes, static_cast<char*>(results), first_window_, row_bytes, window_};
  }

  SortedEdges sort(cudaStream_t stream) const {
    const auto [sources, destinations] = ranges_of(direction_.graph);
    return direction_.by_source ? sort_edges(sources, destinations, sorted_, scratch_, stream)
                                : sort_edges(destinations, sources, sorted_, scratch_, stream);
  }

 private:
  /// Enough for either alignment, so that the size does not depend on the pointers.
  template <class Args>
  void carve_runs(const Args& args, int edges, bool has_plan) {
    std::int64_t carried = 0;
    int routed_bytes = 0;
    for (const bool aligned : {true, false}) {
      const Dispatch chosen = dispatch(args, aligned);
      carried = std::max(carried, carry_rows(chosen.tiling) * chosen.tiling.width());
      routed_bytes = std::max(routed_bytes, chosen.routed_bytes);
    }
    carries_ = memory_.take<std::byte>(carried * accumulator_size(args.messages.x.dtype));
    if (has_plan && routed_bytes > 0) {
      window_ = window_edges(edges, routed_bytes);
      first_window_ = memory_.take<char>(std::int64_t{window_} * routed_bytes);
    }
  }

  Carver memory_;
  Direction direction_{};
  void* carries_ = nullptr;
  unsigned* winners_ = nullptr;
  std::optional<Walks> walks_;
  char* first_window_ = nullptr;
  int window_ = 0;
  SortedEdges sorted_;
  SortScratch scratch_;
};

void launch(const SendUeRecvArgs& args, const Workspace& workspace, const SortedGraph* planned,
            cudaStream_t stream) {
  if (!workspace.direction().walks_edges) {
    clear(args.out, stream);
    if (args.dst_count) clear(*args.dst_count, stream);
    if (args.winners) clear_winners(*args.winners, args.ties, stream);
    return;
  }
  const SortedEdges edges = planned != nullptr ? planned->by_destination : workspace.sort(stream);
  if (workspace.direction().has_features) {
    launch_forward(args, dispatch(args, is_aligned(args)), edges, workspace.carries(), stream);
    if (args.winners)
      launch_winners(args.messages, args.out, args.ties, args.winners->data, edges, stream);
  } else if (args.dst_count) {
    launch_counts(edges, static_cast<std::int32_t*>(args.dst_count->data), stream);
  }
}

void launch(const SendUeRecvGradArgs& args, const Workspace& workspace, const SortedGraph* planned,
            cudaStream_t stream) {
  if (!workspace.direction().walks_edges) {
    if (args.x_grad) clear(*args.x_grad, stream);
    if (args.y_grad) clear(*args.y_grad, stream);
    return;
  }
  const Dispatch chosen = dispatch(args, is_aligned(args));
  // Before the winners are found from the caller's indices: the sort is what checks them.
  const SortedEdges edges = planned != nullptr ? planned->by_source : workspace.sort(stream);
  const unsigned* winners = workspace.winners();
  if (winners != nullptr) {
    launch_winners(args.messages, args.out.value_or(TensorView()), args.ties, workspace.winners(),
                   planned != nullptr ? planned->by_destination : SortedEdges(), stream);
  } else if (args.winners) {
    winners = static_cast<const unsigned*>(args.winners->data);
  }
  const BackwardLaunch backward{
      args,
      chosen,
      edges,
      winners,
      workspace.carries(),
      planned != nullptr && args.y_grad
          ? workspace.routing(planned->routes, args.y_grad->data, chosen.routed_bytes)
          : Routing(),
      stream};
  if (chosen.layout == EdgeLayout::general) {
    launch_general_backward(backward);
  } else if (chosen.layout == EdgeLayout::outer) {
    launch_outer_backward(backward);
  } else if (chosen.layout == EdgeLayout::outer_products) {
    launch_outer_products_backward(backward);
  } else {
    launch_packet_backward(backward);
  }
}

template <class Args>
void run(const Args& given, const MessagePassingPlan* plan, DeviceBytes buffer,
         cudaStream_t stream) {
  const Args args = checked(given, plan != nullptr);
  const Workspace workspace(args, plan != nullptr, buffer);
  require_pointers(args);
  workspace.memory().require_fit("workspace");
  const SortedGraph* planned = plan != nullptr ? &PlanAccess::open(*plan, args.messages) : nullptr;
  check_nothing_is_pending();
  if (planned != nullptr && workspace.walks() != nullptr) {
    return workspace.walks()->launch(*planned, stream);
  }
  if (planned == nullptr && !workspace.direction().walks_edges) {
    assert_in_range(ranges_of(workspace.direction().graph), stream);
  }
  launch(args, workspace, planned, stream);
}

}  // namespace

std::size_t workspace_bytes_with_plan(const SendUeRecvArgs& args) {
  return Workspace(checked(args, true), true, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const SendUeRecvGradArgs& args) {
  return Workspace(checked(args, true), true, {}).memory().bytes();
}
std::size_t workspace_bytes(const SendUeRecvArgs& args) {
  return Workspace(checked(args, false), false, {}).memory().bytes();
}
std::size_t workspace_bytes(const SendUeRecvGradArgs& args) {
  return Workspace(checked(args, false), false, {}).memory().bytes();
}

void send_ue_recv(const SendUeRecvArgs& args, const MessagePassingPlan& plan, DeviceBytes workspace,
                  cudaStream_t stream) {
  run(args, &plan, workspace, stream);
}
void send_ue_recv(const SendUeRecvArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  run(args, nullptr, workspace, stream);
}
void send_ue_recv_grad(const SendUeRecvGradArgs& args, const MessagePassingPlan& plan,
                       DeviceBytes workspace, cudaStream_t stream) {
  run(args, &plan, workspace, stream);
}
void send_ue_recv_grad(const SendUeRecvGradArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  run(args, nullptr, workspace, stream);
}

}  // namespace backcheck::gpu
