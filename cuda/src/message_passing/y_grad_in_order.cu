// y_grad alone, in the caller's order of the edges, so that it is written in whole lines whatever
// its width. A block stages a few edges' ends, and its threads step through their rows as through
// one array. It runs against memory: y_grad once, and the gathered rows as L2 allows.
#include "common/status.hpp"
#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kBatch = 4;
constexpr int kBlockPackets = 16 * kThreads;
/// So many rows of any width end on a sector.
constexpr int kLeastBlockEdges = kSectorBytes / 2;

struct Edges {
  IndexArray sources;
  IndexArray destinations;
  int count;
  int per_block;
  unsigned last_source;
  unsigned last_destination;
};

struct alignas(16) Ends {
  int source;
  int destination;
  float share;
};

template <class T, int V, Form kForm>
__global__ void __launch_bounds__(kThreads)
    write_y_grad(const __grid_constant__ Gradient<T, kForm> gradient,
                 const __grid_constant__ Edges edges, T* y_grad) {
  using Row = Packet<T, V>;
  __shared__ Ends staged[kThreads];
  const int first = blockIdx.x * edges.per_block;
  const int count = min(edges.per_block, edges.count - first);
  if (const int i = threadIdx.x; i < count) {
    // With a plan, nothing has checked that they are still the ones that were planned.
    const int source = min(static_cast<unsigned>(edges.sources[first + i]), edges.last_source);
    const int destination =
        min(static_cast<unsigned>(edges.destinations[first + i]), edges.last_destination);
    staged[i] = {source, destination, reciprocal<float>(gradient.count_of(destination))};
  }
  __syncthreads();

  const int width = gradient.width;
  const int edge_step = kThreads * V / width;
  const int column_step = kThreads * V % width;
  int edge = threadIdx.x * V / width;
  int column = threadIdx.x * V % width;
  std::int64_t at = std::int64_t{first} * width + threadIdx.x * V;
  for (; edge < count; at += kBatch * kThreads * V) {
    Row gs[kBatch], xs[kBatch], ys[kBatch];
    float shares[kBatch];
    int existing = 0;
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      const Ends ends = staged[min(edge, count - 1)];
      shares[u] = ends.share;
      gs[u] = Row::load(row_at(gradient.out_grad + column, ends.destination, width));
      xs[u] = kForm == Form::linear ? Row::zero()
                                    : Row::load(row_at(gradient.x + column, ends.source, width));
      ys[u] = kForm == Form::quotient && edge < count
                  ? Row::load_once(gradient.y + at + u * kThreads * V)
                  : Row::zero();
      existing += edge < count;
      column += column_step;
      edge += edge_step + (column >= width);
      if (column >= width) column -= width;
    }
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      auto results = scaled(gs[u].unpack(), shares[u]);
      const auto x = xs[u].unpack();
      const auto y = ys[u].unpack();
#pragma unroll
      for (int v = 0; v < V; ++v) results[v] = gradient.message.partials(results[v], x[v], y[v]).y;
      if (u < existing) Row::store(y_grad + at + u * kThreads * V, results);
    }
  }
}

template <class T, int V, Form kForm>
void launch(const SendUeRecvGradArgs& args, const Features& features, cudaStream_t stream) {
  const Messages& m = args.messages;
  const auto groups =
      static_cast<int>(ceil_div(kBlockPackets / kLeastBlockEdges, features.width / V));
  const Edges edges{IndexArray(m.src_index),
                    IndexArray(m.dst_index),
                    narrow_count("edges", m.src_index.shape[0]),
                    std::min(groups * kLeastBlockEdges, kThreads),
                    static_cast<unsigned>(m.x.shape[0] - 1),
                    static_cast<unsigned>(args.out_grad.shape[0] - 1)};
  write_y_grad<T, V, kForm><<<ceil_div(edges.count, edges.per_block), kThreads, 0, stream>>>(
      {args, features, nullptr}, edges, data_or_null<T>(args.y_grad));
  check_launch("write_y_grad");
}

}  // namespace

void launch_y_grad_in_order(const SendUeRecvGradArgs& args, cudaStream_t stream) {
  const Features features = Features::of(args.messages);
  const Form form = form_of(args.messages.message_op);
  with_float_type(args.out_grad.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (kHasWidePackets<T>) {
      const int bytes = is_aligned(args) ? common_alignment(features.width * sizeof(T)) : sizeof(T);
      with_unit(bytes, [&]<class Unit>(Unit) {
        if constexpr (sizeof(Unit) >= sizeof(T)) {
          constexpr int V = sizeof(Unit) / sizeof(T);
          if (form == Form::linear) return launch<T, V, Form::linear>(args, features, stream);
          if (form == Form::product) return launch<T, V, Form::product>(args, features, stream);
          launch<T, V, Form::quotient>(args, features, stream);
        }
      });
    }
  });
}

}  // namespace backcheck::gpu
