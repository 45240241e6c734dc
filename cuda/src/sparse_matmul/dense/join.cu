// A row that spans blocks has one row of partial sums from each. A block adds 32 columns of them:
// its warps take the rows in turn, and the first adds up the warps. The order is fixed.
#include "sparse_matmul/dense/walk_launch.cuh"

namespace backcheck::gpu {
namespace {

constexpr int kWarps = 8;

template <class T>
__global__ void __launch_bounds__(kWarps* kWarpSize) join_rows(const __grid_constant__ Walk walk) {
  using Acc = Accumulator<T>;
  __shared__ Acc of_warp[kWarps][kWarpSize];
  const int task = blockIdx.x;
  int b = 0;
  while (task < walk.schedule.bins[b].first_task) ++b;
  const Bin bin = walk.schedule.bins[b];
  const int parts = 1 << (bin.team_log2 - walk.shape.block_groups_log2());
  const int first = bin.first_block + (task - bin.first_task) * parts;
  const int row = walk.tasks[task].row;
  wait_for_previous_kernel();
  release_next_kernel();

  const int width = walk.product.width;
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  for (int tile = blockIdx.y * kWarpSize; tile < width; tile += gridDim.y * kWarpSize) {
    const int column = min(tile + lane, width - 1);
    const Acc* partials = static_cast<const Acc*>(walk.partial_sums) + column;
    Acc sum = 0;
#pragma unroll 8
    for (int part = warp; part < parts; part += kWarps) {
      sum += __ldcg(row_at(partials, first + part, width));
    }
    of_warp[warp][lane] = sum;
    __syncthreads();
    if (warp == 0 && tile + lane < width) {
#pragma unroll
      for (int other = 1; other < kWarps; ++other) sum += of_warp[other][lane];
      *row_at(static_cast<T*>(walk.product.sums) + column, row, width) = static_cast<T>(sum);
    }
    __syncthreads();
  }
}

}  // namespace

void launch_join(const Walk& walk, LaunchChain& chain) {
  const auto tiles = static_cast<int>(ceil_div(walk.product.width, kWarpSize));
  with_float_type(walk.product.dtype, [&]<class T>(std::type_identity<T>) {
    launch_in(chain, "join_rows", join_rows<T>,
              dim3(walk.schedule.split_tasks, std::min(tiles, 65535)), kWarps * kWarpSize, walk);
  });
}

}  // namespace backcheck::gpu
