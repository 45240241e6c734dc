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
};

Graph graph_of(const Messages& m, const TensorView& out) {
  return {m.src_index, m.dst_index, narrow_count("rows of x", m.x.shape[0]),
          narrow_count("rows of out", out.shape[0])};
}

Direction direction_of(const SendUeRecvArgs& args) {
  const Messages& m = args.messages;
  const bool has_features = args.out.shape.elements() > 0;
  return {graph_of(m, args.out), false, has_features,
          m.src_index.shape[0] > 0 && (has_features || args.dst_count)};
}

Direction direction_of(const SendUeRecvGradArgs& args) {
  const Messages& m = args.messages;
  const bool has_features = args.out_grad.shape.elements() > 0;
  return {graph_of(m, args.out_grad), true, has_features,
          m.src_index.shape[0] > 0 && has_features && (args.x_grad || args.y_grad)};
}

void clear_outputs(const SendUeRecvArgs& args, cudaStream_t stream) {
  clear(args.out, stream);
  if (args.dst_count) clear(*args.dst_count, stream);
  if (args.winners) {
    fill_bytes(args.winners->data, args.ties == Ties::first ? 0xff : 0,
               args.winners->shape.elements() * sizeof(unsigned), stream);
  }
}

void clear_outputs(const SendUeRecvGradArgs& args, cudaStream_t stream) {
  if (args.x_grad) clear(*args.x_grad, stream);
  if (args.y_grad) clear(*args.y_grad, stream);
}

/// A total with its winners takes the room of two.
std::int64_t carried_accumulators(const Dispatch& chosen, bool has_winners) {
  return carry_rows(chosen.tiling) * chosen.tiling.width() * (has_winners ? 2 : 1);
}

void launch_backward(const BackwardLaunch& launch) {
  switch (launch.dispatch.layout) {
    case EdgeLayout::general: return launch_general_backward(launch);
    case EdgeLayout::outer: return launch_outer_backward(launch);
    case EdgeLayout::outer_products: return launch_outer_products_backward(launch);
    default: return launch_packet_backward(launch);
  }
}

/// A checked call, and its pieces of the workspace.
template <class Args>
class Call {
  static constexpr bool kIsBackward = std::is_same_v<Args, SendUeRecvGradArgs>;

 public:
  Call(const Args& args, bool has_plan, DeviceBytes buffer) : args_(args), memory_(buffer) {
    check(args);
    direction_ = direction_of(args);
    if constexpr (kIsBackward) {
      if (direction_.walks_edges && writes_y_grad_in_order(args)) {
        in_order_ = args;
        args_.y_grad.reset();
        direction_ = direction_of(args_);
      }
    }
    if (!direction_.walks_edges) return;
    const Graph& graph = direction_.graph;
    const int edges = narrow_count("edges", graph.src_index.shape[0]);
    if constexpr (kIsBackward) {
      if (args.winners && has_plan && !can_read_winners(args)) args_.winners.reset();
      if (lacks_winners(args_)) winners_ = memory_.take<unsigned>(args.out_grad.shape.elements());
    }
    if (has_plan && direction_.has_features) walks_ = Walks::of(args_, graph, winners_, memory_);
    if (direction_.has_features && !walks_) carve_runs(edges, has_plan);
    if (!has_plan) {
      const bool by_destination = !direction_.by_source || winners_ != nullptr;
      const std::int64_t rows =
          std::max(direction_.by_source ? graph.src_rows : 0, by_destination ? graph.dst_rows : 0);
      sorted_ = SortedEdges::carve(memory_, edges, static_cast<int>(rows));
      scratch_ = SortScratch::carve(memory_, edges);
    }
  }

  const Carver& memory() const { return memory_; }

  void launch(const SortedGraph* planned, cudaStream_t stream) const {
    if (!direction_.walks_edges) {
      if (planned == nullptr) assert_in_range(ranges_of(direction_.graph), stream);
      clear_outputs(args_, stream);
    } else if (walks_ && planned != nullptr) {
      walks_->launch(*planned, stream);
    } else {
      launch_runs(args_, planned, stream);
    }
    if (in_order_) launch_y_grad_in_order(*in_order_, stream);
  }

 private:
  /// Enough for either alignment, so that the size does not depend on the pointers.
  void carve_runs(int edges, bool has_plan) {
    std::int64_t carried = 0;
    int routed_bytes = 0;
    for (const bool aligned : {true, false}) {
      const Dispatch chosen = dispatch(args_, aligned);
      carried = std::max(carried, carried_accumulators(chosen, !kIsBackward && args_.winners));
      routed_bytes = std::max(routed_bytes, chosen.routed_bytes);
      if constexpr (kIsBackward) {
        if (winners_ == nullptr) continue;
        const Dispatch finding = dispatch(forward_of(args_, winners_), aligned);
        carried = std::max(carried, carried_accumulators(finding, true));
      }
    }
    carries_ = memory_.take<std::byte>(carried * accumulator_size(args_.messages.x.dtype));
    if (has_plan && routed_bytes > 0) {
      window_ = window_edges(edges, routed_bytes);
      first_window_ = memory_.take<char>(std::int64_t{window_} * routed_bytes);
    }
  }

  /// With no plan it sorts them, over the last result.
  SortedEdges edges_by(bool source, const SortedGraph* planned, cudaStream_t stream) const {
    if (planned != nullptr) return source ? planned->by_source : planned->by_destination;
    auto [rows, neighbors] = ranges_of(direction_.graph);
    if (!source) std::swap(rows, neighbors);
    SortedEdges target = sorted_;
    target.row_count =
        static_cast<int>(source ? direction_.graph.src_rows : direction_.graph.dst_rows);
    return sort_edges(rows, neighbors, target, scratch_, stream);
  }

  void launch_runs(const SendUeRecvArgs& args, const SortedGraph* planned,
                   cudaStream_t stream) const {
    const SortedEdges edges = edges_by(false, planned, stream);
    if (direction_.has_features) {
      launch_forward(args, dispatch(args, is_aligned(args)), edges, carries_, stream);
    } else if (args.dst_count) {
      launch_counts(edges, static_cast<std::int32_t*>(args.dst_count->data), stream);
    }
  }

  void launch_runs(const SendUeRecvGradArgs& args, const SortedGraph* planned,
                   cudaStream_t stream) const {
    const unsigned* winners = winners_;
    if (winners != nullptr) {
      launch_runs(forward_of(args, winners_), planned, stream);
    } else if (args.winners) {
      winners = static_cast<const unsigned*>(args.winners->data);
    }
    const Dispatch chosen = dispatch(args, is_aligned(args));
    Routing routing;
    if (planned != nullptr && planned->routes.slot_of_edge != nullptr && args.y_grad &&
        chosen.routed_bytes > 0) {
      routing = {planned->routes, static_cast<char*>(args.y_grad->data), first_window_,
                 chosen.routed_bytes, window_};
    }
    launch_backward(
        {args, chosen, edges_by(true, planned, stream), winners, carries_, routing, stream});
  }

  Args args_;
  std::optional<SendUeRecvGradArgs> in_order_;  ///< with the y_grad that `args_` then lacks
  Carver memory_;
  Direction direction_{};
  void* carries_ = nullptr;
  unsigned* winners_ = nullptr;  ///< for a backward that must find them
  std::optional<Walks> walks_;
  char* first_window_ = nullptr;
  int window_ = 0;
  SortedEdges sorted_;
  SortScratch scratch_;
};

template <class Args>
void run(const Args& args, const MessagePassingPlan* plan, DeviceBytes buffer,
         cudaStream_t stream) {
  const Call call(args, plan != nullptr, buffer);
  require_pointers(args);
  call.memory().require_fit("workspace");
  const SortedGraph* planned = plan != nullptr ? &PlanAccess::open(*plan, args.messages) : nullptr;
  check_nothing_is_pending();
  call.launch(planned, stream);
}

}  // namespace

std::size_t workspace_bytes_with_plan(const SendUeRecvArgs& args) {
  return Call(args, true, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const SendUeRecvGradArgs& args) {
  return Call(args, true, {}).memory().bytes();
}
std::size_t workspace_bytes(const SendUeRecvArgs& args) {
  return Call(args, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const SendUeRecvGradArgs& args) {
  return Call(args, false, {}).memory().bytes();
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
