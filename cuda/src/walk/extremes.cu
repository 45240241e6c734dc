// The least or greatest of the gathered rows, each perhaps times its entry's weight.
#include "walk/launch.cuh"

namespace backcheck::gpu {
namespace {

template <class T, int V, int P, int kBatch, bool kFindsWinners>
class ExtremeTerms {
 public:
  using Columns = LaneColumns<T, V, P>;
  using Reduction = std::conditional_t<kFindsWinners, ExtremeAndWinners<T>, Extreme<T>>;
  using Totals = Values<typename Reduction::Total, V>;
  static constexpr int kPackets = P;
  static constexpr bool kHasRows = true;

  __device__ ExtremeTerms(const Walk& walk, const Columns& columns, int /*row*/,
                          bool /*has_entries*/)
      : product_(walk.product), columns_(columns), gathered_(columns.in(product_.gathered)) {}

  __device__ void visit(const Chunk& chunk, Totals (&totals)[P]) const {
    const float sign = Extreme<T>::sign(product_);
    const bool counts = product_.ties == Ties::split;
    const T stored = product_.has_weights ? chunk.weight<T>(product_) : T{};
#pragma unroll
    for (int first = 0; first < kOctet; first += kBatch) {
      if (first > 0 && !__any_sync(kFullWarp, chunk.left > first)) break;
      typename Columns::Row rows[kBatch][P];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        columns_.gather(rows[u], gathered_, Chunk::of_entry(first + u, chunk.neighbor),
                        first + u < chunk.left);
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        // An entry that does not exist is -infinity, and changes no winners.
        const bool exists = first + u < chunk.left;
        const float offset = exists ? -0.0F : -INFINITY;
        const unsigned edge = kFindsWinners ? Chunk::of_entry(first + u, chunk.stored_at) : 0;
        const unsigned step = exists && counts ? 1 : 0;
        const unsigned cap = exists && !counts ? edge : ~0U;
        if (product_.has_weights) weigh(rows[u], Chunk::of_entry(first + u, widen(stored)));
#pragma unroll
        for (int p = 0; p < P; ++p) {
          const auto values = rows[u][p].unpack();
#pragma unroll
          for (int v = 0; v < V; ++v) {
            const float term = fmaf(sign, values[v], offset);
            if constexpr (kFindsWinners) {
              auto& [best, winners] = totals[p][v];
              if (term > best) winners = Reduction::none(product_);
              if (term >= best) winners = min(winners + step, cap);
              best = extreme_of(best, term, false);
            } else {
              totals[p][v] = extreme_of(totals[p][v], term, false);
            }
          }
        }
      }
    }
  }

 private:
  /// A message is rounded before it is compared.
  __device__ static void weigh(typename Columns::Row (&row)[P], float weight) {
#pragma unroll
    for (int p = 0; p < P; ++p) row[p] = row[p].times(weight);
  }

  const Product& product_;
  const Columns& columns_;
  const T* gathered_;
};

}  // namespace

void launch_extreme_walk(const Walk& walk, LaunchChain& chain) {
  using namespace walk_tuning;
  with_extreme_shape(walk, [&]<class T>(std::type_identity<T>, auto packet, auto lane_packets) {
    constexpr int V = decltype(packet)::value;
    constexpr int P = decltype(lane_packets)::value;
    constexpr int kBatch = KernelTuning::of(sizeof(T), V, P, true).batch;
    if (walk.product.ties == Ties::all) {
      return launch_terms<ExtremeTerms<T, V, P, kBatch, false>, kExtremeBlocks + 1>(walk, chain);
    }
    launch_terms<ExtremeTerms<T, V, P, kBatch, true>, kExtremeBlocks>(walk, chain);
  });
}

}  // namespace backcheck::gpu
