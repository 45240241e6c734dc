// For `split` and `first`, a pass over the edges counts each element's winners or finds the lowest.
// Only winners touch the table, and integer atomics give one result in any order. In the order
// of the destinations, `out` and the table stay in cache.
#include "common/status.hpp"
#include "message_passing/launchers.hpp"
#include "message_passing/message.cuh"
#include "segments/tuning.hpp"

namespace backcheck::gpu {
namespace {

using tuning::kBatch;

constexpr int kThreads = 256;

struct Edge {
  int source;
  int destination;
  int number;
};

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
  int edges;
  int edge_lanes_log2;
  unsigned* table;

  __device__ Edge operator[](int i) const {
    if (sorted.links == nullptr) {
      return {static_cast<int>(sources[i]), static_cast<int>(destinations[i]), i};
    }
    const Link link = sorted.links[i];
    return {link.neighbor, sorted.rows[i], link.edge};
  }
};

/// One packet of a batch of edges. Those from `count` on repeat the last.
template <class T, int V>
__device__ void mark_packet(const Contest<T>& in, const Edge (&edges)[kBatch], int count, int f) {
  using Row = Packet<T, V>;
  const Features& features = in.features;
  const T* x = in.x + features.x.column(f);
  const T* y = in.y + features.y.column(f);
  const auto load = [](const T* from, bool is_stretched) {
    return is_stretched ? Row::of(Row::Unpacked::filled(widen(*from))) : Row::load(from);
  };
  Row xs[kBatch], ys[kBatch], outs[kBatch];
#pragma unroll
  for (int u = 0; u < kBatch; ++u) {
    xs[u] = load(row_at(x, edges[u].source, features.x.width), in.layout == EdgeLayout::outer);
    ys[u] = in.y == nullptr ? Row::zero()
                            : load(row_at(y, edges[u].number, features.y.width),
                                   in.layout == EdgeLayout::per_head);
    outs[u] = Row::load(row_at(in.out + f, edges[u].destination, features.width));
  }
#pragma unroll
  for (int u = 0; u < kBatch; ++u) {
    const auto x_values = xs[u].unpack();
    const auto y_values = ys[u].unpack();
    const auto out_values = outs[u].unpack();
    unsigned* table = row_at(in.table + f, edges[u].destination, features.width);
#pragma unroll
    for (int v = 0; v < V; ++v) {
      if (u >= count || !in.message.wins(x_values[v], y_values[v], out_values[v])) continue;
      in.splits ? atomicAdd(table + v, 1U) : atomicMin(table + v, edges[u].number);
    }
  }
}

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 3) mark_winners(const __grid_constant__ Contest<T> in) {
  const int lanes = 1 << in.edge_lanes_log2;
  for (auto i = thread_in_grid(); (i >> in.edge_lanes_log2) * kBatch < in.edges;
       i += threads_in_grid()) {
    const auto first = static_cast<int>(i >> in.edge_lanes_log2) * kBatch;
    const int count = min(kBatch, in.edges - first);
    Edge edges[kBatch];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) edges[u] = in[first + min(u, count - 1)];
    for (int f = static_cast<int>(i & (lanes - 1)) * V; f < in.features.width; f += lanes * V) {
      mark_packet<T, V>(in, edges, count, f);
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
  const auto edges = static_cast<int>(m.src_index.shape[0]);
  clear_winners({table, DType::int32, out.shape}, ties, stream);
  with_storage_type(out.dtype, [&]<class T>(std::type_identity<T>) {
    auto* kernel = mark_winners<T, 1>;
    if constexpr (kHasWidePackets<T>) {
      if (is_wide) kernel = mark_winners<T, kWideBytes / sizeof(T)>;
    }
    kernel<<<grid_for(ceil_div(edges, kBatch) << lanes_log2, kThreads), kThreads, 0, stream>>>(
        {static_cast<const T*>(m.x.data), data_or_null<const T>(m.y),
         static_cast<const T*>(out.data), Message<T>(m.message_op), features, chosen.layout,
         ties == Ties::split, IndexArray(m.src_index), IndexArray(m.dst_index), by_destination,
         edges, lanes_log2, static_cast<unsigned*>(table)});
  });
  check_launch("mark_winners");
}

}  // namespace backcheck::gpu
