// Writes what the blocks of a walk by runs leave: the rows that span blocks, and the empty ones.
//
// A row that spans blocks b to l has its parts in tail[b] and head[b + 1 ... l]. A group of lanes
// for each boundary and slice of slots joins them in a fixed order. So that a long row is no long
// serial chain, all the groups of a block share its parts, and in a large graph aligned stretches
// of heads are folded first.
//
// A Slots type says what a row is made of:
//   State, count, join(state, later), write(row, slot, state, edges)
//   units, clear(row, unit)   the stores that make an empty row
//   note(row, edges)          is called once for every row
//   kMinBlocksToFold
#pragma once

#include "common/launch_chain.cuh"
#include "segments/runs.cuh"
#include "segments/tuning.hpp"

namespace backcheck::gpu {

/// Heads that follow each other, of which `folds` stretches have been folded.
struct Parts {
  int first_block = 0;
  int count = 0;
  int folds = 0;

  template <class State>
  __device__ State load(const Carries<State>& carries, int i) const {
    using tuning::kFoldBlocks;
    const int first_fold = (first_block + kFoldBlocks - 1) / kFoldBlocks;
    const int fold = i - (first_fold * kFoldBlocks - first_block);
    if (fold >= 0 && fold < folds) return carries.fold(first_fold + fold);
    return carries.head(first_block + i + (fold < 0 ? 0 : folds * (kFoldBlocks - 1)));
  }
};

template <class Slots>
struct Finish {
  using State = typename Slots::State;
  static constexpr int kThreads = 256;
  static constexpr int kFoldBlocks = tuning::kFoldBlocks;

  Slots slots;
  SortedEdges edges;
  Tiling tiling;
  void* carries;
  int lanes_log2 = ceil_log2(std::min(slots.count, kWarpSize));

  __host__ __device__ bool folds() const { return tiling.edge_blocks >= Slots::kMinBlocksToFold; }
  __host__ __device__ int groups() const { return kThreads >> lanes_log2; }
  __host__ __device__ int slices() const { return ((slots.count - 1) >> lanes_log2) + 1; }

  /// Joins every `step`th part from `first` on.
  __device__ void join(State& state, const Carries<State>& carried, const Parts& parts, int first,
                       int step) const {
    constexpr int kInFlight = sizeof(State) > 48 ? 2 : sizeof(State) > 8 ? 4 : 8;
#pragma unroll 1
    for (int i = first; i < parts.count; i += kInFlight * step) {
      State later[kInFlight];
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
        if (i + u * step < parts.count) later[u] = parts.load(carried, i + u * step);
      }
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
        if (i + u * step < parts.count) slots.join(state, later[u]);
      }
    }
  }

  __device__ void fold_heads(int fold, int slot) const {
    const int first = fold * kFoldBlocks;
    const int end = first + kFoldBlocks;
    if (fold == 0 || end > tiling.edge_blocks || slot >= slots.count ||
        edges.rows[first * tiling.block_edges - 1] != edges.rows[(end - 1) * tiling.block_edges]) {
      return;
    }
    const Carries<State> carried(carries, tiling, slots.count, slot);
    State state = carried.head(first);
    join(state, carried, {first, kFoldBlocks}, 1, 1);
    carried.fold(fold) = state;
  }

  struct SpanningRow {
    int row;
    int edges;
    Parts heads;
  };

  /// The row that begins in this block and goes on; it has no heads if there is none.
  __device__ SpanningRow row_leaving(int block) const {
    if (block + 1 >= tiling.edge_blocks) return {};
    const int boundary = (block + 1) * tiling.block_edges;
    const int row = edges.rows[boundary];
    const int begin = edges.offsets[row];
    const int count = edges.offsets[row + 1] - begin;
    if (begin >= boundary || begin < boundary - tiling.block_edges) return {};
    const int end = (begin + count - 1) / tiling.block_edges + 1;
    const int folded = folds() ? max(end / kFoldBlocks - (block / kFoldBlocks + 1), 0) : 0;
    return {row, count, {block + 1, end - block - 1 - folded * (kFoldBlocks - 1), folded}};
  }

  /// Every thread of the block must call, each group for its own boundary.
  __device__ void join_rows(int first_block, int group, int slot) const {
    __shared__ State shares[kThreads];
    __shared__ bool is_long_at[kThreads];
    const bool has_slot = slot < slots.count;
    const Carries<State> carried(carries, tiling, slots.count, slot);
    const SpanningRow own = row_leaving(first_block + group);
    const bool is_long = own.heads.count > tuning::kMostSerialJoins;
    if (own.heads.count > 0 && !is_long && has_slot) {
      State state = carried.tail(first_block + group);
      join(state, carried, own.heads, 0, 1);
      slots.write(own.row, slot, state, own.edges);
    }
    if (threadIdx.x == group << lanes_log2) is_long_at[group] = is_long;
    if (__syncthreads_or(is_long) == 0) return;

    for (int owner = 0; owner < groups(); ++owner) {
      if (!is_long_at[owner]) continue;
      const auto [row, count, heads] = row_leaving(first_block + owner);
      const int sharers = min(groups(), heads.count);
      if (group < sharers && has_slot) {
        State share = heads.load(carried, group);
        join(share, carried, heads, group + sharers, sharers);
        shares[threadIdx.x] = share;
      }
      __syncthreads();
      if (group == 0 && has_slot) {
        State state = carried.tail(first_block + owner);
        for (int g = 0; g < sharers; ++g)
          slots.join(state, shares[(g << lanes_log2) + threadIdx.x]);
        slots.write(row, slot, state, count);
      }
      __syncthreads();
    }
  }

  /// A warp looks at 32 rows, and clears the empty ones with one unit a lane.
  __device__ void clear_empty_rows(std::int64_t row) const {
    int count = 1;
    if (row < edges.row_count) {
      count = edges.offsets[row + 1] - edges.offsets[row];
      slots.note(static_cast<int>(row), count);
    }
    const unsigned empty = __ballot_sync(kFullWarp, count == 0);
    if (empty == 0) return;
    const int lane = static_cast<int>(row % kWarpSize);
    const int row_lanes_log2 = slots.units > 16 ? 5 : 32 - __clz(slots.units - 1);
    const int row_lanes = 1 << row_lanes_log2;
    for (int r = lane >> row_lanes_log2; r < kWarpSize; r += kWarpSize >> row_lanes_log2) {
      if ((empty >> r & 1U) == 0) continue;
      for (int unit = lane % row_lanes; unit < slots.units; unit += row_lanes) {
        slots.clear(static_cast<int>(row - lane + r), unit);
      }
    }
  }
};

/// The first `join_blocks` blocks fold or join; the others clear.
template <class Slots>
__global__ void __launch_bounds__(Finish<Slots>::kThreads)
    finish_rows_kernel(const __grid_constant__ Finish<Slots> finish, bool is_folding,
                       unsigned join_blocks) {
  wait_for_previous_kernel();
  release_next_kernel();
  if (blockIdx.x >= join_blocks) {
    return finish.clear_empty_rows(thread_in_grid() - std::int64_t{join_blocks} * finish.kThreads);
  }
  const int group = threadIdx.x >> finish.lanes_log2;
  const int slice = blockIdx.x % finish.slices();
  const int slot = (slice << finish.lanes_log2) + threadIdx.x - (group << finish.lanes_log2);
  const int first = blockIdx.x / finish.slices() * finish.groups();
  is_folding ? finish.fold_heads(first + group, slot) : finish.join_rows(first, group, slot);
}

template <class Slots>
void finish_rows(const Finish<Slots>& finish, LaunchChain& chain) {
  const auto launch = [&](bool is_folding, int joins, std::int64_t clear_blocks) {
    const std::int64_t join_blocks = ceil_div(joins, finish.groups()) * finish.slices();
    const int all = narrow_count("thread blocks for these rows", join_blocks + clear_blocks);
    if (all == 0) return;
    launch_in(chain, "finish_rows", finish_rows_kernel<Slots>, all, finish.kThreads, finish,
              is_folding, static_cast<unsigned>(join_blocks));
  };
  const int blocks = finish.tiling.edge_blocks;
  if (finish.folds()) launch(true, blocks / tuning::kFoldBlocks, 0);
  launch(false, std::max(blocks - 1, 0), ceil_div(finish.edges.row_count, finish.kThreads));
}

}  // namespace backcheck::gpu
