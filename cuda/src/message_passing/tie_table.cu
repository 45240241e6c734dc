// For `split` and `first`, a pass over the edges counts each element's winners or finds the lowest.
// Only winners touch the table, and integer atomics give one result in any order. In the order
// of the destinations, `out` and the table stay in cache. It waits on its loads, but four edges
// to a thread cost as many warps as they gain.
#include "common/status.hpp"
#include "message_passing/launchers.hpp"
#include "message_passing/message.cuh"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;

template <class T>
struct Contest {
  const T* x;
  const T* y;
  const T* out;
  Message<T> message;
  Features features;
  EdgeLayout layout;
  bool splits;
  IndexArray sources;
  IndexArray destinations;
  SortedEdges sorted;
  std::int64_t edges;
  int edge_lanes_log2;
  unsigned* table;

  /// The source, the destination and the edge.
  __device__ longlong3 operator[](std::int64_t i) const {
    if (sorted.links == nullptr) return {sources[i], destinations[i], i};
    const Link link = sorted.links[i];
    return {link.neighbor, sorted.rows[i], link.edge};
  }
};

template <class T, int V>
__global__ void mark_winners(const __grid_constant__ Contest<T> in) {
  using Row = Packet<T, V>;
  const Features& features = in.features;
  const int edge_lanes = 1 << in.edge_lanes_log2;
  for (auto i = thread_in_grid(); i < in.edges << in.edge_lanes_log2; i += threads_in_grid()) {
    const auto [source, destination, edge] = in[i >> in.edge_lanes_log2];
    const T* x = in.x + source * features.x.width;
    const std::int64_t first = destination * features.width;
    for (int f = static_cast<int>(i & (edge_lanes - 1)) * V; f < features.width;
         f += edge_lanes * V) {
      const T* x_at = x + features.x.column(f);
      const auto x_values = in.layout == EdgeLayout::outer ? Row::Unpacked::filled(widen(*x_at))
                                                           : Row::load(x_at).unpack();
      const Row outs = Row::load(in.out + first + f);
      auto ys = Row::Unpacked::filled(0);
      if (in.y != nullptr) {
        const T* y = in.y + edge * features.y.width + features.y.column(f);
        ys = in.layout == EdgeLayout::per_head ? Row::Unpacked::filled(widen(*y))
                                               : Row::load_once(y).unpack();
      }
      const auto out_values = outs.unpack();
#pragma unroll
      for (int v = 0; v < V; ++v) {
        if (!in.message.wins(x_values[v], ys[v], out_values[v])) continue;
        if (in.splits) {
          atomicAdd(in.table + first + f + v, 1U);
        } else {
          atomicMin(in.table + first + f + v, static_cast<unsigned>(edge));
        }
      }
    }
  }
}

}  // namespace

void clear_winners(const MutableTensorView& winners, Ties ties, cudaStream_t stream) {
  fill_bytes(winners.data, ties == Ties::split ? 0 : 0xff,
             winners.shape.elements() * sizeof(unsigned), stream);
}

void launch_winners(const Messages& m, const TensorView& out, Ties ties, void* table,
                    const SortedEdges& by_destination, cudaStream_t stream) {
  const SendUeRecvArgs forward{m, {const_cast<void*>(out.data), out.dtype, out.shape}};
  const Dispatch chosen = dispatch(forward, is_aligned(forward));
  const Features& features = chosen.features;
  const bool is_wide = chosen.tiling.packet > 1 && chosen.tiling.packet == wide_packet(out.dtype);
  const int lanes_log2 =
      std::min(5, ceil_log2(features.width / (is_wide ? chosen.tiling.packet : 1)));
  const std::int64_t edges = m.src_index.shape[0];
  clear_winners({table, DType::int32, out.shape}, ties, stream);
  with_storage_type(out.dtype, [&]<class T>(std::type_identity<T>) {
    auto* kernel = mark_winners<T, 1>;
    if constexpr (kHasWidePackets<T>) {
      if (is_wide) kernel = mark_winners<T, kWideBytes / sizeof(T)>;
    }
    kernel<<<grid_for(edges << lanes_log2, kThreads), kThreads, 0, stream>>>(
        {static_cast<const T*>(m.x.data), data_or_null<const T>(m.y),
         static_cast<const T*>(out.data), Message<T>(m.message_op), features, chosen.layout,
         ties == Ties::split, IndexArray(m.src_index), IndexArray(m.dst_index), by_destination,
         edges, lanes_log2, static_cast<unsigned*>(table)});
  });
  check_launch("mark_winners");
}

}  // namespace backcheck::gpu
