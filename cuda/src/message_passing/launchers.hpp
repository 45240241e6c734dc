// The kernels behind the entry points. All take checked arguments with at least one edge and one
// feature.
#pragma once

#include "message_passing/dispatch.hpp"
#include "segments/row_output.hpp"

namespace backcheck::gpu {

void launch_forward(const SendUeRecvArgs& args, const Dispatch& dispatch,
                    const SortedEdges& by_destination, void* carries, cudaStream_t stream);

void launch_outer_products(const Messages& messages, const Dispatch& dispatch,
                           const SortedEdges& by_destination, const RowOutput& output,
                           cudaStream_t stream);

/// Writes each row's number of edges, for a forward with no features.
void launch_counts(const SortedEdges& by_destination, std::int32_t* counts, cudaStream_t stream);

/// Of a sum or a mean whose x and y are as wide as `out`. It reads the caller's indices, which an
/// earlier kernel has checked.
void launch_y_grad_in_order(const SendUeRecvGradArgs& args, cudaStream_t stream);

struct BackwardLaunch {
  const SendUeRecvGradArgs& args;
  const Dispatch& dispatch;
  SortedEdges by_source;
  const unsigned* tie_table;
  void* carries;
  Routing routing;  ///< of y_grad
  cudaStream_t stream;

  RowOutput x_grad() const {
    return {args.x_grad ? args.x_grad->data : nullptr, args.out_grad.dtype, ReduceOp::sum, carries};
  }
};

void launch_packet_backward(const BackwardLaunch& launch);
void launch_outer_backward(const BackwardLaunch& launch);
void launch_outer_products_backward(const BackwardLaunch& launch);
void launch_general_backward(const BackwardLaunch& launch);

}  // namespace backcheck::gpu
