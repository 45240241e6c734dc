// The forward of outer products; see outer_products.cuh. It runs against the multiply-adds, or
// against writing `out` where rows are short.
#include "message_passing/outer_products.cuh"

namespace backcheck::gpu {
namespace {

using tuning::kBatch;

template <class RowReduction, int L>
struct OuterProductTerms {
  using Reduction = RowReduction;
  using T = typename Reduction::Storage;
  using Channels = Packet<T, kOuterChannels>;
  static constexpr int kPacket = kOuterChannels * L;
  static constexpr bool kHasEdgeSums = false;
  static constexpr int kMinBlocks = L * sizeof(typename Reduction::Total) <= 16 ? 3 : 2;
  static constexpr int kDefaultNote = 0;

  const T* x;
  const T* y;
  int channels;

  __device__ const T* cursor(const Lane& lane, int /*row*/) const {
    return opaque(x + lane.column / L);
  }
  __device__ bool has_notes() const { return false; }
  __device__ int note(const Entry&) const { return kDefaultNote; }

  template <class Row>
  __device__ void visit(const T* columns, const Batch& batch, Row& row, const EdgeSums<T>&) const {
    Channels xs[kBatch];
    T ys[kBatch][L];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      const Entry entry = batch.entries[u];
      xs[u] = Channels::load(row_at(columns, entry.neighbor, channels));
      load_factors(ys[u], y, entry.edge);
    }
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      row.enter(batch.entries[u].row);
      const auto x_values = xs[u].unpack();
      Values<float, kPacket> terms;
#pragma unroll
      for (int i = 0; i < kPacket; ++i) terms[i] = x_values[i / L] * widen(ys[u][i % L]);
      row.add(row.writer.terms(terms, batch.entries[u].edge));
    }
  }
};

}  // namespace

void launch_outer_products(const Messages& m, const Dispatch& dispatch,
                           const SortedEdges& by_destination, const RowOutput& output,
                           cudaStream_t stream) {
  with_outer_length(output.dtype, dispatch.features.y.width, [&]<class T, int L>() {
    with_row_reduction<T>(output, [&]<class Reduction>(std::type_identity<Reduction>) {
      // Whole packets along L take the plain forward.
      if constexpr (L * sizeof(T) % kWideBytes != 0 &&
                    (L <= kMostOuterWinnersLength || !std::is_same_v<Reduction, RowWinners<T>>)) {
        reduce_rows(
            OuterProductTerms<Reduction, L>{static_cast<const T*>(m.x.data),
                                            data_or_null<const T>(m.y), dispatch.features.x.width},
            by_destination, dispatch.tiling, output, stream);
      }
    });
  });
}

}  // namespace backcheck::gpu
