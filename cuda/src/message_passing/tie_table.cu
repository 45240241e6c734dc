// For `split` and `first`, a pass over the edges counts each element's winners or finds the lowest.
// Only winners touch the table, and integer atomics give one result in any order. In the order
// of the destinations, `out` and the table stay in cache. A thread keeps its columns for
// a run of edges, since finding an operand's column takes divisions.
#include "common/status.hpp"
#include "message_passing/launchers.hpp"
#include "message_passing/message.cuh"
#include "segments/batch.cuh"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kRun = 8;
constexpr int kBatch = 2;

template <class T, Form kForm>
struct Contest {
  const T* x;
  const T* y;
  const T* out;
  Message<T, kForm> message;
  Features features;
  EdgeLayout layout;
  bool splits;
  IndexArray sources;
  IndexArray destinations;
  SortedEdges sorted;
  int edges;
  unsigned* table;

  __device__ Entry operator[](int i) const {
    if (sorted.links == nullptr) {
      return {static_cast<int>(destinations[i]), static_cast<int>(sources[i]), i};
    }
    const Link link = sorted.links[i];
    return {sorted.rows[i], link.neighbor, link.edge};
  }
};

/// A packet, or one element that serves a whole one.
template <class T, int V>
__device__ auto load_operand(const T* from, bool is_stretched) {
  using Row = Packet<T, V>;
  return is_stretched ? Row::Unpacked::filled(widen(__ldg(from))) : Row::load(from).unpack();
}

template <class T, int V, Form kForm>
__global__ void __launch_bounds__(kThreads)
    mark_winners(const __grid_constant__ Contest<T, kForm> in) {
  using Unpacked = typename Packet<T, V>::Unpacked;
  const Features& features = in.features;
  const int packets = features.width / V;
  for (auto i = thread_in_grid(); i / packets * kRun < in.edges; i += threads_in_grid()) {
    const auto first = static_cast<int>(i / packets * kRun);
    const int count = min(kRun, in.edges - first);
    const int feature = static_cast<int>(i % packets) * V;
    const T* const x = in.x + features.x.column(feature);
    const T* const y = in.y == nullptr ? nullptr : in.y + features.y.column(feature);
#pragma unroll 1
    for (int done = 0; done < count; done += kBatch) {
      Entry entries[kBatch];
      Unpacked xs[kBatch], ys[kBatch] = {}, outs[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const Entry entry = entries[u] = in[first + min(done + u, count - 1)];
        xs[u] = load_operand<T, V>(row_at(x, entry.neighbor, features.x.width),
                                   in.layout == EdgeLayout::outer);
        outs[u] = load_operand<T, V>(row_at(in.out + feature, entry.row, features.width), false);
        if (y == nullptr) continue;
        ys[u] = load_operand<T, V>(row_at(y, entry.edge, features.y.width),
                                   in.layout == EdgeLayout::per_head);
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        unsigned* const marks = row_at(in.table + feature, entries[u].row, features.width);
#pragma unroll
        for (int v = 0; v < V; ++v) {
          if (done + u >= count || !in.message.wins(xs[u][v], ys[u][v], outs[u][v])) continue;
          in.splits ? atomicAdd(marks + v, 1U)
                    : atomicMin(marks + v, static_cast<unsigned>(entries[u].edge));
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
  const int edges = narrow_count("edges", m.src_index.shape[0]);
  clear_winners({table, DType::int32, out.shape}, ties, stream);
  with_storage_type(out.dtype, [&]<class T>(std::type_identity<T>) {
    with_packet_and_form<T>(chosen.tiling.packet, m.message_op, [&](auto packet, auto form) {
      constexpr int V = decltype(packet)::value;
      constexpr Form kForm = decltype(form)::value;
      const unsigned blocks = grid_for(ceil_div(edges, kRun) * (features.width / V), kThreads);
      mark_winners<T, V, kForm><<<blocks, kThreads, 0, stream>>>(
          {static_cast<const T*>(m.x.data), data_or_null<const T>(m.y),
           static_cast<const T*>(out.data), Message<T, kForm>(m.message_op), features,
           chosen.layout, ties == Ties::split, IndexArray(m.src_index), IndexArray(m.dst_index),
           by_destination, edges, static_cast<unsigned*>(table)});
    });
  });
  check_launch("mark_winners");
}

}  // namespace backcheck::gpu
