// Writes what the blocks of a walk by runs leave: the rows that span blocks, and the empty ones.
//
// A row that spans blocks b to l has its parts in tail[b] and head[b + 1 ... l]. A thread for each
// boundary and slot joins them in a fixed order. So that a row with most of the edges is no long
// serial chain, aligned stretches of its heads are folded first, in parallel.
//
// A Slots type says what a row is made of:
//   State, count, join(state, later), write(row, slot, state, edges)
//   units, clear(row, unit)   the stores that make an empty row
//   note(row, edges)          is called once for every row
#pragma once

#include "common/launch_chain.cuh"
#include "segments/runs.cuh"
#include "segments/tuning.hpp"

namespace backcheck::gpu {

template <class Slots>
struct Finish {
  using State = typename Slots::State;
  static constexpr int kThreads = 256;
  static constexpr int kFoldBlocks = tuning::kFoldBlocks;

  Slots slots;
  SortedEdges edges;
  Tiling tiling;
  void* carries;

  __host__ __device__ bool folds() const { return tiling.edge_blocks >= tuning::kMinBlocksToFold; }

  template <class Part>
  __device__ void join(State& state, int begin, int end, Part part) const {
#pragma unroll(sizeof(State) > 8 ? 4 : 8)
    for (int i = begin; i < end; ++i) slots.join(state, part(i));
  }

  __device__ void fold_heads(int fold, int slot) const {
    const int first = fold * kFoldBlocks;
    const int end = first + kFoldBlocks;
    if (fold == 0 ||
        edges.rows[first * tiling.block_edges - 1] != edges.rows[(end - 1) * tiling.block_edges]) {
      return;
    }
    const Carries<State> carried(carries, tiling, slots.count, slot);
    State state = carried.head(first);
    join(state, first + 1, end, [&](int block) { return carried.head(block); });
    carried.fold(fold) = state;
  }

  __device__ void join_row(int block, int slot) const {
    const int boundary = (block + 1) * tiling.block_edges;
    const int row = edges.rows[boundary];
    const int begin = edges.offsets[row];
    if (begin >= boundary || begin < boundary - tiling.block_edges) return;
    const int count = edges.offsets[row + 1] - begin;
    const int end = (begin + count - 1) / tiling.block_edges + 1;

    const Carries<State> carried(carries, tiling, slots.count, slot);
    const auto head = [&](int of_block) { return carried.head(of_block); };
    State state = carried.tail(block);
    int next = block + 1;
    const int first_fold = (next + kFoldBlocks - 1) / kFoldBlocks;
    const int end_fold = end / kFoldBlocks;
    if (folds() && first_fold < end_fold) {
      join(state, next, first_fold * kFoldBlocks, head);
      join(state, first_fold, end_fold, [&](int fold) { return carried.fold(fold); });
      next = end_fold * kFoldBlocks;
    }
    join(state, next, end, head);
    slots.write(row, slot, state, count);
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
  const std::int64_t joining = std::int64_t{join_blocks} * finish.kThreads;
  if (blockIdx.x >= join_blocks) return finish.clear_empty_rows(thread_in_grid() - joining);
  const int blocks = finish.tiling.edge_blocks;
  const int slots = finish.slots.count;
  const std::int64_t rows = is_folding ? blocks / tuning::kFoldBlocks : blocks - 1;
  for (auto i = thread_in_grid(); i < rows * slots; i += joining) {
    const auto row = static_cast<int>(i / slots);
    const auto slot = static_cast<int>(i % slots);
    is_folding ? finish.fold_heads(row, slot) : finish.join_row(row, slot);
  }
}

template <class Slots>
void finish_rows(const Finish<Slots>& finish, LaunchChain& chain) {
  const auto launch = [&](bool is_folding, std::int64_t rows, std::int64_t clear_blocks) {
    const unsigned join_blocks = grid_for(rows * finish.slots.count, finish.kThreads);
    launch_in(chain, "finish_rows", finish_rows_kernel<Slots>,
              join_blocks + static_cast<unsigned>(clear_blocks), finish.kThreads, finish,
              is_folding, join_blocks);
  };
  const int blocks = finish.tiling.edge_blocks;
  if (finish.folds()) launch(true, blocks / tuning::kFoldBlocks, 0);
  launch(false, std::max(blocks - 1, 0), ceil_div(finish.edges.row_count, finish.kThreads));
}

}  // namespace backcheck::gpu
