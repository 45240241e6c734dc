// The gradient of extremes.cu: each entry passes on the columns in which its message won.
#include "walk/launch.cuh"
#include "walk/words.cuh"

namespace backcheck::gpu {
namespace {

/// What the forward has left; see winners.hpp.
enum class Table : std::uint8_t { none, words, masks };

/// An entry of a masked row reads its columns. Any other compares its message with the extreme.
template <class T, int V, int P, int kBatch, Table kTable, bool kIsWeighted>
class WinningTerms {
  using Row = Packet<T, V>;
  using Packed = Words<T, V>;
  using Winners = Values<unsigned, V>;
  static constexpr bool kBreaksTies = kTable != Table::none;
  static constexpr bool kAlwaysReadsOwn = kTable != Table::masks || kIsWeighted;
  /// The winners take as many registers again, and more in pairs of 16-bit values.
  static constexpr int kCompared = !kBreaksTies                        ? kBatch
                                   : sizeof(T) == 2 && V == 2 && P > 1 ? 1
                                                                       : kBatch / 2;

 public:
  using Columns = LaneColumns<T, V, P>;
  using Reduction = Sum<T>;
  using Totals = Values<float, V>;
  static constexpr int kPackets = P;
  static constexpr bool kHasRows = true;
  static constexpr bool kReadsRanks = kTable == Table::masks;

  __device__ WinningTerms(const Walk& walk, const Columns& columns, WalkedRow row)
      : walk_(walk),
        product_(walk.product),
        columns_(columns),
        gathered_(columns.in(product_.gathered)),
        row_(row.index) {
    if (kAlwaysReadsOwn) load_own(row.has_entries);
  }

  __device__ void visit(const Chunk& chunk, Totals (&sums)[P]) {
    Visit visit{chunk, kIsWeighted ? chunk.weight<T>(product_) : T{}, sums};
    if constexpr (kTable == Table::masks) {
      const auto of_octet = [](bool is_set) {
        return __ballot_sync(kFullWarp, is_set) >> (threadIdx.x % kWarpSize - in_octet()) & 0xff;
      };
      const unsigned unmasked = of_octet(chunk.rank == kUnmaskedRank);
      pass_masked(visit, of_octet(chunk.has_entry()) & ~unmasked);
      compare_each(visit, unmasked);
    } else {
#pragma unroll
      for (int first = 0; first < kOctet; first += kCompared) {
        if (first > 0 && !__any_sync(kFullWarp, chunk.left > first)) break;
        Pick picks[kCompared];
#pragma unroll
        for (int u = 0; u < kCompared; ++u) picks[u] = {first + u, first + u < chunk.left};
        compare(visit, picks);
      }
    }
    if (kIsWeighted && product_.has_dots) write_dots<T>(walk_, columns_.tile, chunk, visit.dots);
  }

 private:
  struct Visit {
    const Chunk& chunk;
    T own_weight;
    Totals (&sums)[P];
    float dots[kOctet] = {};

    __device__ float weight(int entry) const {
      return kIsWeighted ? Chunk::of_entry(entry, widen(own_weight)) : 1;
    }
  };

  struct Pick {
    int entry;
    bool exists;
  };

  __device__ void load_own(bool exists) {
#pragma unroll
    for (int p = 0; p < P; ++p) own_[p] = columns_.own(product_, row_, p, exists);
  }

  /// These two take a bit for each of the chunk's entries.
  __device__ void pass_masked(Visit& visit, unsigned entries) const {
    const Chunk& chunk = visit.chunk;
    const bool splits = product_.ties == Ties::split;
    const unsigned own_place = first_mask_plane(product_) * 8 + chunk.rank;
#pragma unroll
    for (int first = 0; first < kOctet; first += kBatch) {
      if (!__any_sync(kFullWarp, entries >> first != 0)) break;
      Row gradients[kBatch][P];
      PlaneBytes<V> masks[kBatch][P];
      PlaneBytes<V> counts[kBatch][P];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const bool exists = (entries >> (first + u) & 1) != 0;
        const int neighbor = Chunk::of_entry(first + u, chunk.neighbor);
        const std::uint8_t* planes = planes_of(product_, neighbor, columns_.first);
        const std::uint8_t* plane =
            row_at(planes, Chunk::of_entry(first + u, own_place) / 8, product_.width);
#pragma unroll
        for (int p = 0; p < P; ++p) {
          const bool loads = exists && columns_.inside[p];
          masks[u][p] = PlaneBytes<V>::load(plane + p * Columns::kStride, loads);
          counts[u][p] = PlaneBytes<V>::load(planes + p * Columns::kStride, loads && splits);
        }
        columns_.gather(gradients[u], gathered_, neighbor, exists);
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const unsigned bit = Chunk::of_entry(first + u, own_place) % 8;
        const float weight = visit.weight(first + u);
#pragma unroll
        for (int p = 0; p < P; ++p) {
          Totals shares = shares_of(masks[u][p].template where<T>(bit), gradients[u][p]);
          if (splits && __any_sync(kFullWarp, masks[u][p].is_shared(bit, counts[u][p]))) {
            split(shares, [&](int v) { return counts[u][p].byte(v); });
          }
          add(shares, gradients[u][p], own_[p], weight, visit.sums[p], visit.dots[first + u]);
        }
      }
    }
  }

  __device__ void compare_each(Visit& visit, unsigned pending) {
    if (!__any_sync(kFullWarp, pending != 0)) return;
    if (!kAlwaysReadsOwn) load_own(pending != 0);
#pragma unroll 1
    do {
      Pick picks[kCompared];
#pragma unroll
      for (Pick& pick : picks) {
        pick = {__ffs(pending) - 1, pending != 0};
        pending &= pending - 1;
      }
      compare(visit, picks);
    } while (__any_sync(kFullWarp, pending != 0));
  }

  /// Gathering the gradient only for a winner saves bytes, but the second wait costs up to 50%.
  __device__ void compare(Visit& visit, const Pick (&picks)[kCompared]) const {
    const Chunk& chunk = visit.chunk;
    const T* const extremes_at = columns_.in(product_.extremes);
    int neighbors[kCompared];
    Row extremes[kCompared][P];
    Row gradients[kCompared][P];
#pragma unroll
    for (int u = 0; u < kCompared; ++u) {
      neighbors[u] = Chunk::of_entry(picks[u].entry, chunk.neighbor);
      columns_.gather(extremes[u], extremes_at, neighbors[u], picks[u].exists);
      columns_.gather(gradients[u], gathered_, neighbors[u], picks[u].exists);
    }
    float weights[kCompared];
    Packed wins[kCompared][P];
    Winners winners[kCompared][P];
#pragma unroll
    for (int u = 0; u < kCompared; ++u) {
      weights[u] = visit.weight(picks[u].entry);
#pragma unroll
      for (int p = 0; p < P; ++p) {
        wins[u][p] = Packed(extremes[u][p]).equals(message(own_[p], weights[u]));
        const bool loads = kBreaksTies && wins[u][p].any() && picks[u].exists && columns_.inside[p];
        winners[u][p] = loads ? winners_at(neighbors[u], p) : Winners{};
      }
    }
#pragma unroll
    for (int u = 0; u < kCompared; ++u) {
      const unsigned edge = kBreaksTies ? Chunk::of_entry(picks[u].entry, chunk.stored_at) : 0;
      float dot = 0;
#pragma unroll
      for (int p = 0; p < P; ++p) {
        Totals shares = shares_of(wins[u][p], gradients[u][p]);
        if (kBreaksTies) break_ties(shares, winners[u][p], edge);
        add(shares, gradients[u][p], own_[p], weights[u], visit.sums[p], dot);
      }
#pragma unroll
      for (int entry = 0; entry < kOctet && kIsWeighted; ++entry) {
        // A branch would become an index, and put the dots in local memory.
        visit.dots[entry] += entry == picks[u].entry ? dot : -0.0F;
      }
    }
  }

  __device__ static Packed message(const Row& own, float weight) {
    if (!kIsWeighted) return Packed(own);
    return Packed(own).times_plus(Packed::word_of(weight), Packed::word_of(-0.0F));
  }

  /// Selected, not multiplied: a loser gives 0 even beside an infinity. With weights it gives 1.
  __device__ static Totals shares_of(const Packed& wins, const Row& gradient) {
    return (wins & (kIsWeighted ? Packed::filled(Packed::word_of(1)) : Packed(gradient))).unpack();
  }

  __device__ Winners winners_at(int neighbor, int p) const {
    const unsigned* first = product_.winners + columns_.first + p * Columns::kStride;
    return *reinterpret_cast<const Winners*>(row_at(first, neighbor, product_.width));
  }

  __device__ void break_ties(Totals& shares, const Winners& winners, unsigned edge) const {
    if (product_.ties == Ties::first) {
#pragma unroll
      for (int v = 0; v < V; ++v) shares[v] = winners[v] == edge ? shares[v] : 0;
      return;
    }
    unsigned all = 0;
#pragma unroll
    for (int v = 0; v < V; ++v) all |= winners[v];
    if (all > 1) split(shares, [&](int v) { return winners[v]; });
  }

  __device__ static void split(Totals& shares, auto count_of) {
#pragma unroll
    for (int v = 0; v < V; ++v) shares[v] *= reciprocal<float>(max(count_of(v), 1U));
  }

  /// A weight or an operand may be infinite, so they meet only the shares that are not 0.
  __device__ static void add(const Totals& shares, const Row& gradient_row, const Row& own_row,
                             float weight, Totals& sums, float& dot) {
    if (!kIsWeighted) return add_to(sums, shares);
    const Totals gradient = gradient_row.unpack();
    const Totals own = own_row.unpack();
#pragma unroll
    for (int v = 0; v < V; ++v) {
      if (shares[v] == 0) continue;
      const float passed = kBreaksTies ? shares[v] * gradient[v] : gradient[v];
      sums[v] += passed * weight;
      dot += passed * own[v];
    }
  }

  const Walk& walk_;
  const Product& product_;
  const Columns& columns_;
  const T* gathered_;
  int row_;
  Row own_[P] = {};
};

template <class T, int V, int P, bool kIsWeighted>
void launch_with(const Walk& walk, LaunchChain& chain) {
  using namespace walk_tuning;
  constexpr int kBatch = KernelTuning::of(sizeof(T), V, P, true).batch;
  constexpr int kBlocks = kIsWeighted ? kExtremeBlocks - 1 : kExtremeBlocks;
  if (walk.product.ties == Ties::all) {
    return launch_terms<WinningTerms<T, V, P, kBatch, Table::none, kIsWeighted>, kBlocks>(walk,
                                                                                          chain);
  }
  if (!walk.product.masks_short_rows) {
    return launch_terms<WinningTerms<T, V, P, kBatch, Table::words, kIsWeighted>, kBlocks>(walk,
                                                                                           chain);
  }
  // The rows are short, so more blocks gain more than more gathers in flight.
  constexpr int kFewer = std::max(kBatch / 2, 2);
  launch_terms<WinningTerms<T, V, P, kFewer, Table::masks, kIsWeighted>, kBlocks>(walk, chain);
}

}  // namespace

void launch_winning_walk(const Walk& walk, LaunchChain& chain) {
  with_extreme_shape(walk, [&]<class T>(std::type_identity<T>, auto packet, auto lane_packets) {
    constexpr int V = decltype(packet)::value;
    constexpr int P = decltype(lane_packets)::value;
    walk.product.has_weights ? launch_with<T, V, P, true>(walk, chain)
                             : launch_with<T, V, P, false>(walk, chain);
  });
}

}  // namespace backcheck::gpu
