// The least or greatest of the gathered rows, each perhaps times its entry's weight.
#include "walk/launch.cuh"
#include "walk/words.cuh"

namespace backcheck::gpu {
namespace {

/// A byte for each element of a packet, with a bit for each of a chunk's entries.
template <class T, int V>
class EntryMasks {
  using Packed = Words<T, V>;

 public:
  /// These take all ones or zeros for each element.
  __device__ void keep(const Packed& where) {
#pragma unroll
    for (int i = 0; i < Packed::kCount; ++i) at_[i / sizeof(T)] &= where.at[i] | ~spread(0xff, i);
  }
  __device__ void set(int entry, const Packed& where) {
#pragma unroll
    for (int i = 0; i < Packed::kCount; ++i)
      at_[i / sizeof(T)] |= where.at[i] & spread(1 << entry, i);
  }

  __device__ unsigned of(int element) const {
    const int i = element / Packed::kPerWord;
    return at_[i / sizeof(T)] >> (i % sizeof(T) * 8 + element % Packed::kPerWord * 16) & 0xff;
  }

 private:
  /// A byte in the places of word i's elements.
  __device__ static unsigned spread(unsigned byte, int i) {
    return byte * (sizeof(T) == 2 ? 0x00010001 : 1) << i % sizeof(T) * 8;
  }

  unsigned at_[(V + 3) / 4] = {};
};

/// Within a chunk the terms and the best so far are packed words.
template <class T, int V, int P, int kBatch, bool kFindsWinners>
class ExtremeTerms {
  using Packed = Words<T, V>;
  using Masks = EntryMasks<T, V>;

 public:
  using Columns = LaneColumns<T, V, P>;
  using Reduction = std::conditional_t<kFindsWinners, ExtremeAndWinners<T>, Extreme<T>>;
  using Totals = Values<typename Reduction::Total, V>;
  static constexpr int kPackets = P;
  static constexpr bool kHasRows = true;
  static constexpr bool kReadsRanks = false;

  __device__ ExtremeTerms(const Walk& walk, const Columns& columns, WalkedRow row)
      : product_(walk.product),
        columns_(columns),
        gathered_(columns.in(product_.gathered)),
        entries_(row.entries) {}

  __device__ void visit(const Chunk& chunk, Totals (&totals)[P]) const {
    const T stored = product_.has_weights ? chunk.weight<T>(product_) : static_cast<T>(1.0F);
    Packed bests[P];
    Marks marks[P];
#pragma unroll
    for (int p = 0; p < P; ++p) {
      Values<float, V> values;
#pragma unroll
      for (int v = 0; v < V; ++v) values[v] = best_in(totals[p][v]);
      bests[p] = Packed(Columns::Row::of(values));
      marks[p].kept.set(0, Packed::filled(~0U));
    }
#pragma unroll
    for (int first = 0; first < kOctet; first += kBatch) {
      if (first > 0 && !__any_sync(kFullWarp, chunk.left > first)) break;
      typename Columns::Row rows[kBatch][P];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        columns_.gather(rows[u], gathered_, Chunk::of_entry(first + u, chunk.neighbor),
                        first + u < chunk.left);
      }
      const unsigned own_factor = Packed::word_of(Extreme<T>::sign(product_) * widen(stored));
      Packed terms[P][kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        // A message is rounded before it is compared. One that does not exist is -infinity.
        const unsigned factor =
            product_.has_weights ? Chunk::of_entry(first + u, own_factor) : own_factor;
        const unsigned addend =
            first + u < chunk.left ? Packed::word_of(-0.0F) : Packed::word_of(-INFINITY);
#pragma unroll
        for (int p = 0; p < P; ++p) terms[p][u] = Packed(rows[u][p]).times_plus(factor, addend);
      }
#pragma unroll
      for (int p = 0; p < P; ++p) compare(terms[p], first, bests[p], marks[p]);
    }
#pragma unroll
    for (int p = 0; p < P; ++p) add(chunk, bests[p], marks[p], totals[p]);
  }

 private:
  struct Marks {
    Masks winners;  ///< the chunk's entries that equal the best
    Masks kept;     ///< 1 while the earlier chunks' winners still do
  };

  __device__ static float& best_in(typename Reduction::Total& total) {
    if constexpr (kFindsWinners) {
      return total.best;
    } else {
      return total;
    }
  }

  __device__ static void compare(const Packed (&terms)[kBatch], int first, Packed& best,
                                 Marks& marks) {
    const Packed before = best;
#pragma unroll
    for (const Packed& term : terms) best = best.greater_of(term);
    if (!kFindsWinners) return;
    const Packed is_unbeaten = best.equals(before);
    marks.winners.keep(is_unbeaten);
    marks.kept.keep(is_unbeaten);
#pragma unroll
    for (int u = 0; u < kBatch; ++u) marks.winners.set(first + u, terms[u].equals(best));
  }

  __device__ void add(const Chunk& chunk, const Packed& best, const Marks& marks,
                      Totals& totals) const {
    const auto bests = best.unpack();
#pragma unroll
    for (int v = 0; v < V; ++v) best_in(totals[v]) = bests[v];
    if constexpr (kFindsWinners) {
      const unsigned existing = (1U << min(max(chunk.left, 0), kOctet)) - 1;
      const bool has_masks = is_masked(product_, entries_);
      const unsigned rank = (entries_ - chunk.left) % kWarpSize;
      if (product_.ties == Ties::split) {
#pragma unroll
        for (int v = 0; v < V; ++v) {
          const unsigned bits = marks.winners.of(v) & existing;
          totals[v].winners =
              totals[v].winners * marks.kept.of(v) + (has_masks ? bits << rank : __popc(bits));
        }
        return;
      }
      const unsigned own_name = has_masks ? rank + in_octet() : chunk.stored_at;
#pragma unroll
      for (int v = 0; v < V; ++v) {
        const unsigned bits = marks.winners.of(v) & existing;
        const unsigned name = Chunk::of_entry(__ffs(bits) - 1, own_name);
        const unsigned earlier = marks.kept.of(v) != 0 ? totals[v].winners : ~0U;
        totals[v].winners = bits != 0 ? min(earlier, name) : earlier;
      }
    }
  }

  const Product& product_;
  const Columns& columns_;
  const T* gathered_;
  int entries_;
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
