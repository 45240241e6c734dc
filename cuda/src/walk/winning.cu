// The gradient of extremes.cu: each entry passes on the columns in which its message won.
#include "walk/launch.cuh"

namespace backcheck::gpu {
namespace {

/// The words of a packet, to compare and to mask without unpacking it.
template <class T, int V>
struct Words {
  using Row = Packet<T, V>;
  static constexpr int kCount = (sizeof(Row) + 3) / 4;

  unsigned at[kCount] = {};

  __device__ explicit Words(const Row& packet) { memcpy(at, &packet, sizeof(packet)); }

  /// All ones in each element that is equal, as a number, to the other's.
  __device__ void compare(const Words& other) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if constexpr (sizeof(T) == 4) {
        at[i] = __uint_as_float(at[i]) == __uint_as_float(other.at[i]) ? ~0U : 0;
      } else {
        std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162> a, b;
        memcpy(&a, at + i, sizeof(a));
        memcpy(&b, other.at + i, sizeof(b));
        at[i] = __heq2_mask(a, b) & (V == 1 ? 0xffffU : ~0U);
      }
    }
  }

  __device__ bool any() const {
    unsigned all = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) all |= at[i];
    return all != 0;
  }

  __device__ Row packet() const {
    Row packet;
    memcpy(&packet, at, sizeof(packet));
    return packet;
  }

  /// Selected, not multiplied: a loser gives 0 even beside an infinity.
  __device__ auto select(const Row& values) const {
    Words selected(values);
#pragma unroll
    for (int i = 0; i < kCount; ++i) selected.at[i] &= at[i];
    return selected.packet().unpack();
  }
};

/// Gathering the gradient only for a winner saves bytes, but the second wait costs up to 50%.
template <class T, int V, int P, int kBatch, bool kBreaksTies, bool kIsWeighted>
class WinningTerms {
  using Row = Packet<T, V>;
  using Mask = Words<T, V>;
  using Winners = Values<unsigned, V>;

 public:
  using Columns = LaneColumns<T, V, P>;
  using Reduction = Sum<T>;
  using Totals = Values<float, V>;
  static constexpr int kPackets = P;
  static constexpr bool kHasRows = true;

  __device__ WinningTerms(const Walk& walk, const Columns& columns, int row, bool has_entries)
      : walk_(walk),
        product_(walk.product),
        columns_(columns),
        gathered_(columns.in(product_.gathered)),
        extremes_(columns.in(product_.extremes)) {
#pragma unroll
    for (int p = 0; p < P; ++p) own_[p] = columns.own(product_, row, p, has_entries);
  }

  __device__ void visit(const Chunk& chunk, Totals (&sums)[P]) const {
    const T stored = kIsWeighted ? chunk.weight<T>(product_) : T{};
    float dots[kOctet] = {};
#pragma unroll
    for (int first = 0; first < kOctet; first += kBatch) {
      if (first > 0 && !__any_sync(kFullWarp, chunk.left > first)) break;
      int neighbors[kBatch];
      float weights[kBatch];
      Row masks[kBatch][P];
      Row gradients[kBatch][P];
      Winners winners[kBatch][P];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        neighbors[u] = Chunk::of_entry(first + u, chunk.neighbor);
        columns_.gather(masks[u], extremes_, neighbors[u], first + u < chunk.left);
        columns_.gather(gradients[u], gathered_, neighbors[u], first + u < chunk.left);
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        weights[u] = kIsWeighted ? Chunk::of_entry(first + u, widen(stored)) : 1;
#pragma unroll
        for (int p = 0; p < P; ++p) {
          Mask mask(masks[u][p]);
          mask.compare(Mask(kIsWeighted ? own_[p].times(weights[u]) : own_[p]));
          masks[u][p] = mask.packet();
          const bool wins = mask.any() && columns_.inside[p] && first + u < chunk.left;
          winners[u][p] = kBreaksTies && wins ? winners_at(neighbors[u], p) : Winners{};
        }
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const unsigned edge = kBreaksTies ? Chunk::of_entry(first + u, chunk.stored_at) : 0;
#pragma unroll
        for (int p = 0; p < P; ++p) {
          // A weight or an operand may be infinite, so they meet only the shares that are not 0.
          Totals shares =
              Mask(masks[u][p]).select(kIsWeighted ? Row::of(Totals::filled(1)) : gradients[u][p]);
          if (kBreaksTies) break_ties(shares, winners[u][p], edge);
          const Totals gradient = gradients[u][p].unpack();
          const Totals own = own_[p].unpack();
#pragma unroll
          for (int v = 0; v < V; ++v) {
            if constexpr (!kIsWeighted) {
              sums[p][v] += shares[v];
            } else if (shares[v] != 0) {
              const float passed = kBreaksTies ? shares[v] * gradient[v] : gradient[v];
              sums[p][v] += passed * weights[u];
              dots[first + u] += passed * own[v];
            }
          }
        }
      }
    }
    if (kIsWeighted && product_.has_dots) write_dots<T>(walk_, columns_.tile, chunk, dots);
  }

 private:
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
    if (all <= 1) return;
#pragma unroll
    for (int v = 0; v < V; ++v) shares[v] *= reciprocal<float>(max(winners[v], 1U));
  }

  const Walk& walk_;
  const Product& product_;
  const Columns& columns_;
  const T* gathered_;
  const T* extremes_;
  Row own_[P];
};

template <class T, int V, int P, bool kIsWeighted>
void launch_with(const Walk& walk, LaunchChain& chain) {
  using namespace walk_tuning;
  constexpr int kBatch = KernelTuning::of(sizeof(T), V, P, true).batch;
  constexpr int kBlocks = kIsWeighted ? kExtremeBlocks - 1 : kExtremeBlocks;
  if (walk.product.ties == Ties::all) {
    return launch_terms<WinningTerms<T, V, P, kBatch, false, kIsWeighted>, kBlocks>(walk, chain);
  }
  // The winners take as many registers again, and more in pairs of 16-bit values.
  constexpr int kFewer = sizeof(T) == 2 && V == 2 ? 1 : kBatch / 2;
  launch_terms<WinningTerms<T, V, P, kFewer, true, kIsWeighted>, kBlocks>(walk, chain);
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
