// sums[r, :] += weights[e] * gathered[n, :] and dots[e] = own[r, :] . gathered[n, :]. Each lane
// hands its entry's weight round by shuffles, and ends up with its dot.
#pragma once

#include "walk/dots.cuh"
#include "walk/reductions.cuh"

namespace backcheck::gpu {

template <class T, int V, int P, int kBatch, bool kSums, bool kDots>
class WeightedTerms {
  using Acc = Accumulator<T>;

 public:
  using Columns = LaneColumns<T, V, P>;
  using Reduction = Sum<T>;
  using Totals = Values<Acc, V>;
  static constexpr int kPackets = P;
  static constexpr bool kHasRows = kSums;
  static constexpr bool kReadsRanks = false;

  __device__ WeightedTerms(const Walk& walk, const Columns& columns, WalkedRow row)
      : walk_(walk), columns_(columns), gathered_(columns.in(walk.product.gathered)) {
#pragma unroll
    for (int p = 0; p < P && kDots; ++p) {
      own_[p] = columns.own(walk.product, row.index, p, row.has_entries).unpack();
    }
  }

  __device__ void visit(const Chunk& chunk, Totals (&sums)[P]) const {
    const Product& product = walk_.product;
    T stored = static_cast<T>(chunk.has_entry() ? 1.0F : 0.0F);
    if (kSums && product.has_weights && chunk.has_entry()) {
      stored = static_cast<const T*>(product.weights)[chunk.stored_at];
    }
    const bool divides = kSums && product.neighbor_counts != nullptr;
    const int count =
        divides && chunk.has_entry() ? __ldg(product.neighbor_counts + chunk.neighbor) : 1;

    Acc own_weight{};
    Acc dots[kOctet] = {};
#pragma unroll
    for (int first = 0; first < kOctet; first += kBatch) {
      if (first > 0 && !__any_sync(kFullWarp, chunk.left > first)) break;
      typename Columns::Row rows[kBatch][P];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        columns_.gather(rows[u], gathered_, Chunk::of_entry(first + u, chunk.neighbor),
                        first + u < chunk.left);
      }
      // Only now, so that the gathers do not wait for these loads.
      if (kSums && first == 0) {
        own_weight = widen(stored);
        if (divides) own_weight *= reciprocal<Acc>(count);
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        Acc weight{};
        if (kSums) weight = Chunk::of_entry(first + u, own_weight);
#pragma unroll
        for (int p = 0; p < P; ++p) {
          const Totals values = rows[u][p].unpack();
#pragma unroll
          for (int v = 0; v < V; ++v) {
            if constexpr (kSums) sums[p][v] += weight * values[v];
            if constexpr (kDots) dots[first + u] += own_[p][v] * values[v];
          }
        }
      }
    }
    if constexpr (kDots) write_dots<T>(walk_, columns_.tile, chunk, dots);
  }

 private:
  const Walk& walk_;
  const Columns& columns_;
  const T* gathered_;
  Totals own_[P];
};

}  // namespace backcheck::gpu
