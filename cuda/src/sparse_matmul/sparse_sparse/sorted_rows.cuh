// Row i of the result = the sum over k of left(i, k) * row k of right, for rows with few terms.
//
// A team loads all of a row's terms at once, sorts keys of column and term number in registers,
// and adds up each run of equal columns. The width of the matrix does not matter. It runs against
// the rate of integer comparisons.
#pragma once

#include "sparse_matmul/sparse_sparse/launch.cuh"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"
#include "sparse_matmul/sparse_sparse/team.cuh"

namespace backcheck::gpu::sparse_sparse {

/// One team's shared memory, and the steps that use it.
template <class T, class Key, int kLanes, int kItems>
class RowSorter {
 public:
  static constexpr int kThreads = kLanes > kWarpSize ? kLanes : 64;
  static constexpr int kTeams = kThreads / kLanes;

  /// A team with a number past the last task only keeps its warp company.
  __device__ void run(const Work& work, unsigned number) {
    const unsigned count = work.count;
    const Task task = work.tasks[min(number, count - 1)];
    const int terms = list_segments(work.factors, task);
    Key keys[kItems];
    load_terms(work.factors.right, task.low, terms, keys);
    Lanes::sort(keys, keys_);
    const Runs runs = add_runs(keys);
    const int entries = runs.prefix.total - (kCapacity - terms);
    if (number >= count) return;
    if constexpr (kHasValue<T>) {
      RowWriter(work, task.row).put_entries<kLanes>(task.start, entries, [&](int k) {
        return Entry<T>{values_[padded(k)], task.low + static_cast<int>(keys_[padded(k)])};
      });
    } else {
      if (Lanes::lane() == 0) work.counts[task.start] = entries;
      if (work.places == nullptr) return;
      note_slots(keys, runs, entries, work.places + std::int64_t{number} * kCapacity);
    }
  }

 private:
  using Lanes = Team<kLanes>;
  static constexpr int kCapacity = kLanes * kItems;
  static constexpr int kPadded = kCapacity + kCapacity / kWarpSize;
  static constexpr int kWords = ceil_div(kCapacity, kWarpSize);
  static constexpr int kTermBits = sizeof(Key) == 8 ? 32 : ceil_log2(kCapacity);
  static constexpr Key kPadding = ~Key{0};

  struct Runs {
    unsigned heads;  ///< the lane's keys that start a run
    Prefix prefix;
  };

  __device__ static int padded(unsigned position) { return position + position / kWarpSize; }
  __device__ static unsigned column_of(Key key) { return static_cast<unsigned>(key >> kTermBits); }

  /// A segment is the terms of one entry of the left factor. Notes where each starts among the
  /// terms and in the right factor, and returns the number of terms.
  __device__ int list_segments(const Factors& factors, const Task& task) {
    constexpr int kOneSegment = 1 << 16;
    for (int word = Lanes::lane(); word < kWords; word += kLanes) segment_starts_[word] = 0;
    Lanes::sync();
    int so_far = 0;  // segments and terms, side by side
    const unsigned end = task.end;
    for (unsigned first = task.begin; Lanes::must_go_on(first < end); first += kLanes) {
      const unsigned entry = min(first + Lanes::lane(), end - 1);
      const int row = factors.left.columns[entry];
      [[maybe_unused]] T scale{};
      if constexpr (kHasValue<T>) scale = static_cast<const T*>(factors.left.values)[entry];
      const int begin = factors.right.offsets[row];
      const int length = factors.right.offsets[row + 1] - begin;
      const bool has_terms = length > 0 && first + Lanes::lane() < end;
      const Prefix prefix = Lanes::scan(has_terms ? kOneSegment + length : 0);
      const unsigned segment = static_cast<unsigned>(so_far + prefix.before) / kOneSegment;
      const unsigned term = static_cast<unsigned>(so_far + prefix.before) % kOneSegment;
      so_far += prefix.total;
      if (!has_terms) continue;
      keys_[segment] = begin - term;
      if constexpr (kHasValue<T>) values_[segment] = scale;
      atomicOr(&segment_starts_[term / kWarpSize], 1U << term % kWarpSize);
    }
    Lanes::sync();
    return so_far % kOneSegment;
  }

  /// Neighbouring lanes load neighbouring terms. Those past the end load the last one again, which
  /// spares the branches that would keep the loads from overlapping.
  __device__ void load_terms(const Factor& right, int low, int terms, Key (&keys)[kItems]) {
    constexpr int kStep = kLanes < kWarpSize ? kLanes : kWarpSize;
    const int lane = Lanes::lane() % kStep;
    const int first_word = Lanes::lane() / kWarpSize * kItems;
    const int first = first_word * kWarpSize + lane;
    int earlier = -1;
    if constexpr (Lanes::kIsBlock) {
      int count = 0;
      for (int word = lane; word < first_word; word += kStep)
        count += __popc(segment_starts_[word]);
      earlier += __reduce_add_sync(kFullWarp, count);
    }
    [[maybe_unused]] T products[kItems];
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      const unsigned starts =
          segment_starts_[first_word + k * kStep / kWarpSize] >> k * kStep % kWarpSize;
      const int segment = earlier + __popc(starts & lanes_up_to(lane));
      earlier += __popc(starts & lanes_up_to(kStep - 1));
      const int term = first + k * kStep;
      const unsigned entry = static_cast<unsigned>(keys_[segment]) + min(term, terms - 1);
      const auto column = static_cast<unsigned>(__ldg(right.columns + entry) - low);
      keys[k] = Key{column} << kTermBits | term | (term < terms ? Key{0} : kPadding);
      if constexpr (kHasValue<T>) {
        products[k] = values_[segment] * __ldg(static_cast<const T*>(right.values) + entry);
      }
    }
    Lanes::sync();
    if constexpr (kHasValue<T>) {
#pragma unroll
      for (int k = 0; k < kItems; ++k) values_[first + k * kStep] = products[k];
    }
  }

  /// Leaves each run's column and sum in shared memory. Each padding key counts as a run. A run
  /// that crosses lanes is finished by the lane in which it starts; placed_rows.cu groups alike.
  __device__ Runs add_runs(const Key (&keys)[kItems]) {
    const int lane = Lanes::lane();
    const unsigned last = column_of(keys[kItems - 1]);
    last_columns_[lane] = last;
    Lanes::sync();
    unsigned previous = lane == 0 ? column_of(kPadding) : last_columns_[lane - 1];
    unsigned heads = 0;
    [[maybe_unused]] T terms[kItems];
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (column_of(keys[k]) != previous || keys[k] == kPadding) heads |= 1U << k;
      previous = column_of(keys[k]);
      if constexpr (kHasValue<T>) terms[k] = values_[keys[k] % kCapacity];
    }
    const Prefix runs = Lanes::scan(__popc(heads));
    if constexpr (kHasValue<T>) {
      Lanes::sync();
      int run = runs.before;
      int slot = kPadded + lane;  // for the terms that belong to an earlier lane's run
      T sum = values_[slot] = 0;
#pragma unroll
      for (int k = 0; k < kItems; ++k) {
        const bool is_head = (heads >> k & 1) != 0;
        if (is_head) {
          slot = padded(run++);
          keys_[slot] = column_of(keys[k]);
        }
        values_[slot] = sum = is_head ? terms[k] : sum + terms[k];
      }
      Lanes::sync();
      if (heads != 0 && keys[kItems - 1] != kPadding) {
        for (int next = lane + 1; next < kLanes && last_columns_[next - 1] == last; ++next) {
          sum += values_[kPadded + next];
        }
        values_[slot] = sum;
      }
      Lanes::sync();
    }
    return {heads, runs};
  }

  __device__ static void note_slots(const Key (&keys)[kItems], const Runs& runs, int entries,
                                    Place* places) {
    int rank = runs.prefix.before;
    int repeat = entries + Lanes::lane() * kItems - rank;
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      const int slot = (runs.heads >> k & 1) != 0 ? rank++ : repeat++;
      if (keys[k] != kPadding) places[keys[k] % kCapacity] = slot;
    }
  }

  Key keys_[kPadded];
  T values_[kHasValue<T> ? kPadded + kLanes : 1];
  unsigned segment_starts_[kWords];
  unsigned last_columns_[kLanes];
};

template <class Sorter>
__global__ void __launch_bounds__(Sorter::kThreads) sort_rows(const __grid_constant__ Work work) {
  extern __shared__ std::uint64_t shared[];
  release_next_kernel();
  const unsigned team = threadIdx.x / (Sorter::kThreads / Sorter::kTeams);
  reinterpret_cast<Sorter*>(shared)[team].run(work, blockIdx.x * Sorter::kTeams + team);
  end_after_previous_kernel();
}

template <class T, int kBin = 0>
void launch_sorted_rows(int bin, const Work& work, LaunchChain& chain) {
  if constexpr (kBin < kFirstRankedBin) {
    if (bin != kBin) return launch_sorted_rows<T, kBin + 1>(bin, work, chain);
    constexpr SortShape kShape = kSortShapes[kBin];
    using Key = std::conditional_t<kShape.has_wide_keys, unsigned long long, unsigned>;
    using Sorter = RowSorter<T, Key, kShape.lanes, kShape.items>;
    const Grid grid{ceil_div(work.count, Sorter::kTeams), Sorter::kThreads,
                    sizeof(Sorter) * Sorter::kTeams};
    launch_beside(chain, "sort_rows", sort_rows<Sorter>, grid, work);
  }
}

}  // namespace backcheck::gpu::sparse_sparse
