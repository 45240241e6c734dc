// out[d] = reduce over edges k into d of x[src[k]] op y[k].
//
// A row reduction over the edges sorted by destination. Each lane gathers one packet of x and the
// matching part of y for each edge. It runs against memory: y once, and x's rows as L2 allows.
#include "message_passing/launchers.hpp"
#include "message_passing/message.cuh"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {
namespace {

using tuning::kBatch;

template <class RowReduction, int V, Form kForm, bool kPerHead, bool kIsOuter = false>
struct ForwardTerms {
  using Reduction = RowReduction;
  using T = typename Reduction::Storage;
  using X = EdgeOperand<T, V, kForm, kIsOuter>;
  using Y = EdgeOperand<T, V, kForm, kPerHead>;
  static constexpr int kPacket = V;
  static constexpr bool kHasEdgeSums = false;
  static constexpr bool kLoadsTwoPackets =
      kForm != Form::copy && sizeof(typename X::Loaded) + sizeof(typename Y::Loaded) == 32;
  static constexpr int kMinBlocks =
      4 - kLoadsTwoPackets - (V * sizeof(typename Reduction::Total) > 32);
  static constexpr int kDefaultNote = 0;

  const T* x;
  const T* y;
  int x_width;
  int y_width;
  IndexMap x_column;
  IndexMap y_column;
  Message<T, kForm> message;

  struct Cursor {
    const T* x;
    const T* y;
  };
  __device__ Cursor cursor(const Lane& lane, int /*row*/) const {
    return {opaque(x + x_column(lane.column)), opaque(y + y_column(lane.column))};
  }

  __device__ bool has_notes() const { return false; }
  __device__ int note(const Entry&) const { return kDefaultNote; }

  template <class Row>
  __device__ void visit(const Cursor& at, const Batch& batch, Row& row, const EdgeSums<T>&) const {
    typename X::Loaded xs[kBatch];
    typename Y::Loaded ys[kBatch];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      const Entry entry = batch.entries[u];
      xs[u] = X::Loaded::load(row_at(at.x, entry.neighbor, x_width));
      ys[u] = Y::load(at.y, entry.edge, y_width);
    }
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      row.enter(batch.entries[u].row);
      auto terms = X::unpack(xs[u]);
      const auto y_values = Y::unpack(ys[u]);
#pragma unroll
      for (int v = 0; v < V; ++v) terms[v] = message.value(terms[v], y_values[v]);
      row.add(row.writer.terms(terms, batch.entries[u].edge));
    }
  }
};

template <class T, int V, Form kForm>
void launch(const SendUeRecvArgs& args, const Dispatch& dispatch, const SortedEdges& edges,
            const RowOutput& output, cudaStream_t stream) {
  const Messages& m = args.messages;
  const Features& features = dispatch.features;
  with_row_reduction<T>(output, [&]<class Reduction>(std::type_identity<Reduction>) {
    const auto run = [&]<class Terms>(std::type_identity<Terms>) {
      reduce_rows(Terms{static_cast<const T*>(m.x.data), data_or_null<const T>(m.y),
                        features.x.width, m.y ? features.y.width : 0, features.x.column,
                        features.y.column, Message<T, kForm>(m.message_op)},
                  edges, dispatch.tiling, output, stream);
    };
    if constexpr (kForm == Form::product) {
      if (dispatch.layout == EdgeLayout::outer) {
        return run(std::type_identity<ForwardTerms<Reduction, V, kForm, false, true>>());
      }
    }
    with_flag(dispatch.layout == EdgeLayout::per_head, [&](auto per_head) {
      constexpr bool kPerHead = (V > 1) && kForm != Form::copy && decltype(per_head)::value;
      run(std::type_identity<ForwardTerms<Reduction, V, kForm, kPerHead>>());
    });
  });
}

__global__ void count_edges(SortedEdges edges, std::int32_t* counts) {
  for (auto row = thread_in_grid(); row < edges.row_count; row += threads_in_grid()) {
    counts[row] = edges.offsets[row + 1] - edges.offsets[row];
  }
}

}  // namespace

void launch_forward(const SendUeRecvArgs& args, const Dispatch& dispatch,
                    const SortedEdges& by_destination, void* carries, cudaStream_t stream) {
  const RowOutput output{args.out.data,
                         args.out.dtype,
                         args.messages.reduce_op,
                         carries,
                         data_or_null<std::int32_t>(args.dst_count),
                         data_or_null<unsigned>(args.winners),
                         args.ties};
  if (dispatch.layout == EdgeLayout::outer_products) {
    return launch_outer_products(args.messages, dispatch, by_destination, output, stream);
  }
  with_storage_type(args.out.dtype, [&]<class T>(std::type_identity<T>) {
    with_packet_and_form<T>(dispatch.tiling.packet, args.messages.message_op,
                            [&](auto packet, auto form) {
                              launch<T, decltype(packet)::value, decltype(form)::value>(
                                  args, dispatch, by_destination, output, stream);
                            });
  });
}

void launch_counts(const SortedEdges& by_destination, std::int32_t* counts, cudaStream_t stream) {
  constexpr int kThreads = 256;
  count_edges<<<grid_for(by_destination.row_count, kThreads), kThreads, 0, stream>>>(by_destination,
                                                                                     counts);
  check_launch("count_edges");
}

}  // namespace backcheck::gpu
