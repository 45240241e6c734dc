// A row that spans blocks b to l has its partial results in tail[b] and head[b + 1 ... l]. A thread
// for each boundary and column adds them in a fixed order. So that a row with most of the edges
// is no long serial chain, aligned stretches of its heads are folded first, in parallel.
#include "common/status.hpp"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {
namespace {

using tuning::kFoldBlocks;

constexpr int kThreads = 256;

template <class Acc>
struct Reducer {
  ReduceOp op;

  __device__ bool adds() const { return op == ReduceOp::sum || op == ReduceOp::mean; }

  /// Combines `value` with rows [begin, end) of one column.
  __device__ Acc over(Acc value, const Acc* column, int begin, int end, int width) const {
#pragma unroll 8
    for (int i = begin; i < end; ++i) {
      const Acc next = *row_at(column, i, width);
      value = adds() ? value + next : extreme_of(value, next, op == ReduceOp::min);
    }
    return value;
  }
};

template <class Acc>
__global__ void fold_heads(SortedEdges edges, Tiling tiling, RowOutput output) {
  const int width = tiling.width();
  const Carries<Acc> carries(output, tiling);
  const std::int64_t items = std::int64_t{tiling.edge_blocks / kFoldBlocks} * width;
  for (auto i = thread_in_grid(); i < items; i += threads_in_grid()) {
    const int fold = static_cast<int>(i / width);
    const int first = fold * kFoldBlocks;
    const int end = first + kFoldBlocks;
    if (fold == 0 ||
        edges.rows[first * tiling.block_edges - 1] != edges.rows[(end - 1) * tiling.block_edges]) {
      continue;
    }
    const Acc* heads = carries.heads + i % width;
    carries.folds[i] = Reducer<Acc>{output.reduce_op}.over(*row_at(heads, first, width), heads,
                                                           first + 1, end, width);
  }
}

template <class T>
__device__ void join_row(const SortedEdges& edges, const Tiling& tiling, const RowOutput& output,
                         bool folded, int block, int column) {
  using Acc = Accumulator<T>;
  const int boundary = (block + 1) * tiling.block_edges;
  const int row = edges.rows[boundary];
  const int begin = edges.offsets[row];
  if (begin >= boundary || begin < boundary - tiling.block_edges) return;
  const int count = edges.offsets[row + 1] - begin;
  const int end = (begin + count - 1) / tiling.block_edges + 1;

  const int width = tiling.width();
  const Carries<Acc> carries(output, tiling);
  const Reducer<Acc> reducer{output.reduce_op};
  Acc value = *row_at(carries.tails + column, block, width);
  int next = block + 1;
  const int first_fold = (next + kFoldBlocks - 1) / kFoldBlocks;
  const int end_fold = end / kFoldBlocks;
  if (folded && first_fold < end_fold) {
    value = reducer.over(value, carries.heads + column, next, first_fold * kFoldBlocks, width);
    value = reducer.over(value, carries.folds + column, first_fold, end_fold, width);
    next = end_fold * kFoldBlocks;
  }
  value = reducer.over(value, carries.heads + column, next, end, width);
  if (output.reduce_op == ReduceOp::mean) value = divide_by_count(value, count);
  *row_at(static_cast<T*>(output.data) + column, row, width) = static_cast<T>(value);
}

// A warp looks at 32 rows, and clears the empty ones with stores of one Unit a lane.
template <class Unit>
__device__ void clear_empty_rows(const SortedEdges& edges, const RowOutput& output, int row_units,
                                 std::int64_t row) {
  int count = 1;
  if (row < edges.row_count) {
    count = edges.offsets[row + 1] - edges.offsets[row];
    if (output.counts != nullptr) output.counts[row] = count;
  }
  const unsigned empty = __ballot_sync(kFullWarp, count == 0);
  if (empty == 0) return;
  const int lane = static_cast<int>(row % kWarpSize);
  const int row_lanes_log2 = row_units > 16 ? 5 : 32 - __clz(row_units - 1);
  const int row_lanes = 1 << row_lanes_log2;
  for (int r = lane >> row_lanes_log2; r < kWarpSize; r += kWarpSize >> row_lanes_log2) {
    if ((empty >> r & 1U) == 0) continue;
    Unit* units = static_cast<Unit*>(output.data) + (row - lane + r) * row_units;
    for (std::int64_t u = lane % row_lanes; u < row_units; u += row_lanes) units[u] = Unit{};
  }
}

// The first `join_blocks` blocks join; the others clear.
template <class T>
__global__ void join_and_clear(SortedEdges edges, Tiling tiling, RowOutput output, bool folded,
                               unsigned join_blocks) {
  const int width = tiling.width();
  if (blockIdx.x < join_blocks) {
    const std::int64_t items = std::int64_t{tiling.edge_blocks - 1} * width;
    for (auto i = thread_in_grid(); i < items; i += std::int64_t{join_blocks} * kThreads) {
      join_row<T>(edges, tiling, output, folded, static_cast<int>(i / width),
                  static_cast<int>(i % width));
    }
    return;
  }
  const std::int64_t row = thread_in_grid() - std::int64_t{join_blocks} * kThreads;
  if (tiling.packet * sizeof(T) == kWideBytes) {
    clear_empty_rows<uint4>(edges, output, width / tiling.packet, row);
  } else {
    clear_empty_rows<T>(edges, output, width, row);
  }
}

}  // namespace

void finish_rows(const SortedEdges& edges, const Tiling& tiling, const RowOutput& output,
                 cudaStream_t stream) {
  const std::int64_t width = tiling.width();
  const bool folded = tiling.edge_blocks >= tuning::kMinBlocksToFold;
  const unsigned join_blocks = grid_for((tiling.edge_blocks - 1) * width, kThreads);
  const auto clear_blocks = static_cast<unsigned>(ceil_div(edges.row_count, kThreads));
  with_storage_type(output.dtype, [&]<class T>(std::type_identity<T>) {
    if (folded) {
      fold_heads<Accumulator<T>>
          <<<grid_for(tiling.edge_blocks / kFoldBlocks * width, kThreads), kThreads, 0, stream>>>(
              edges, tiling, output);
      check_launch("fold_heads");
    }
    join_and_clear<T><<<join_blocks + clear_blocks, kThreads, 0, stream>>>(edges, tiling, output,
                                                                           folded, join_blocks);
    check_launch("join_and_clear");
  });
}

}  // namespace backcheck::gpu
