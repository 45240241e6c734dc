// For `split` and `first`, a pass before the backward counts each element's winners or finds the
// lowest. Only winners touch the table, and integer atomics give one result in any order.
#include "common/status.hpp"
#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;

template <class T>
__global__ void mark_winners(const Gradient<T> in, const __grid_constant__ Features features,
                             IndexArray sources, IndexArray destinations, std::int64_t edge_count,
                             int edge_lanes_log2, unsigned* table) {
  const int edge_lanes = 1 << edge_lanes_log2;
  for (auto i = thread_in_grid(); i < edge_count << edge_lanes_log2; i += threads_in_grid()) {
    const std::int64_t edge = i >> edge_lanes_log2;
    const T* x = in.x + sources[edge] * in.x_width;
    const std::int64_t first = destinations[edge] * in.width;
    for (std::int64_t f = i % edge_lanes; f < in.width; f += edge_lanes) {
      const auto y = in.y == nullptr ? Accumulator<T>{0}
                                     : widen(in.y[edge * in.y_width + features.y.column(f)]);
      if (!in.message.wins(widen(x[features.x.column(f)]), y, widen(in.out[first + f]))) continue;
      if (in.splits_ties) {
        atomicAdd(table + first + f, 1U);
      } else {
        atomicMin(table + first + f, static_cast<unsigned>(edge));
      }
    }
  }
}

}  // namespace

std::size_t tie_table_size(const SendUeRecvGradArgs& args) {
  const bool needed = is_extreme(args.messages.reduce_op) && args.ties != Ties::all;
  return needed ? args.out_grad.shape.elements() : 0;
}

void launch_tie_table(const SendUeRecvGradArgs& args, const Features& features, unsigned* table,
                      cudaStream_t stream) {
  const Messages& m = args.messages;
  const std::int64_t edges = m.src_index.shape[0];
  const int edge_lanes_log2 = std::min(5, ceil_log2(features.width));
  fill_bytes(table, args.ties == Ties::split ? 0 : 0xff, tie_table_size(args) * sizeof(unsigned),
             stream);
  with_storage_type(m.x.dtype, [&]<class T>(std::type_identity<T>) {
    mark_winners<<<grid_for(edges << edge_lanes_log2, kThreads), kThreads, 0, stream>>>(
        Gradient<T>(args, features, nullptr), features, IndexArray(m.src_index),
        IndexArray(m.dst_index), edges, edge_lanes_log2, table);
  });
  check_launch("mark_winners");
}

}  // namespace backcheck::gpu
