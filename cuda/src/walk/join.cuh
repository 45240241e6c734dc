// A row that spans blocks has one row of partial totals from each. A block combines 32 columns of
// them: its warps take the rows in turn, and the first combines the warps. The order is fixed.
#pragma once

#include "common/launch_chain.cuh"
#include "walk/reductions.cuh"
#include "walk/walk.hpp"

namespace backcheck::gpu {

inline constexpr int kJoinWarps = 8;

template <class Reduction>
__global__ void __launch_bounds__(kJoinWarps* kWarpSize)
    join_rows(const __grid_constant__ Walk walk) {
  using Total = typename Reduction::Total;
  __shared__ Total of_warp[kJoinWarps][kWarpSize];
  const int task = blockIdx.x;
  int b = 0;
  while (task < walk.schedule.bins[b].first_task) ++b;
  const Bin bin = walk.schedule.bins[b];
  const int parts = 1 << (bin.team_log2 - walk.shape.block_groups_log2());
  const int first = bin.first_block + (task - bin.first_task) * parts;
  const RowTask row = walk.tasks[task];
  wait_for_previous_kernel();
  release_next_kernel();

  const Product& product = walk.product;
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  for (int tile = blockIdx.y * kWarpSize; tile < product.width; tile += gridDim.y * kWarpSize) {
    const int column = min(tile + lane, product.width - 1);
    Total* partials = static_cast<Total*>(walk.partial_sums) + column;
    Total total = Reduction::identity(product);
#pragma unroll 8
    for (int part = warp; part < parts; part += kJoinWarps) {
      total = Reduction::combine(product, total, *row_at(partials, first + part, product.width));
    }
    of_warp[warp][lane] = total;
    __syncthreads();
    if (warp == 0 && tile + lane < product.width) {
#pragma unroll
      for (int other = 1; other < kJoinWarps; ++other) {
        total = Reduction::combine(product, total, of_warp[other][lane]);
      }
      Reduction::store(product, row.row, column, row.count, Values<Total, 1>{total});
    }
    __syncthreads();
  }
}

}  // namespace backcheck::gpu
