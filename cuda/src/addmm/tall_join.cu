// The tall pass's second stage: each gradient is its scale times the sum of its partial sums. A
// few warps share the parts of 128 neighbouring sums, and are joined in a fixed order. The parts
// are still in L2, so latency is the limit.
#include "addmm/tall.hpp"
#include "common/launch_chain.cuh"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr int kWarpsLog2 = 4;
constexpr int kWarps = 1 << kWarpsLog2;
/// With all warps sharing, one round for Hopper's 132 multiprocessors.
constexpr int kLoads = 9;

struct Join {
  const float* from;
  int parts;
  int part_stride;
  int row_stride;
  void* to;  ///< null for a gradient that has no partial sums
  int rows;
  int width;
  float scale;
  int sharers_log2 = std::min(ceil_log2(ceil_div(parts, kLoads)), kWarpsLog2);
  unsigned blocks =
      to == nullptr ? 0 : ceil_div(rows * row_stride, 4 * kWarpSize * kWarps >> sharers_log2);
};

struct Joins {
  Join all[3];  // NOLINT(modernize-avoid-c-arrays): read on the device
};

template <class T>
__global__ void __launch_bounds__(kWarps* kWarpSize)
    join_kernel(const __grid_constant__ Joins joins) {
  __shared__ Quad shared[kWarps][kWarpSize];
  unsigned block = blockIdx.x;
  const Join* found = joins.all;
  for (; block >= found->blocks; ++found) block -= found->blocks;
  const Join& join = *found;
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int sharers = 1 << join.sharers_log2;
  const int sharer = warp & (sharers - 1);
  const unsigned first = (((block * kWarps + warp) >> join.sharers_log2) * kWarpSize + lane) * 4;
  const int row = first / join.row_stride;
  const int column = first % join.row_stride;
  const bool exists = row < join.rows && column < join.width;

  wait_for_previous_kernel();

  Quad total = Quad::filled(0);
  for (int part = sharer; exists && part < join.parts; part += kLoads * sharers) {
    Quad values[kLoads] = {};
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (part + i * sharers >= join.parts) break;
      const float* from = join.from + (part + i * sharers) * join.part_stride + first;
      values[i] = *reinterpret_cast<const Quad*>(from);
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) add_to(total, values[i]);
  }
  shared[warp][lane] = total;
  __syncthreads();
  if (sharer != 0 || !exists) return;
  for (int other = 1; other < sharers; ++other) add_to(total, shared[warp + other][lane]);
  T* const to = static_cast<T*>(join.to) + row * join.width + column;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (column + i < join.width) to[i] = static_cast<T>(join.scale * total[i]);
  }
}

}  // namespace

void launch_tall_join(const TallPass& pass, int blocks, cudaStream_t stream) {
  const int k = pass.x.width;
  const int n = pass.out_grad.width;
  const auto sums_from = [&](int row, void* to, int rows, float scale) {
    return Join{pass.partials + row * pass.all_n(),
                blocks,
                pass.block_floats(),
                pass.all_n(),
                to,
                rows,
                n,
                scale};
  };
  Joins joins{{sums_from(0, pass.y_grad, k, pass.alpha),
               sums_from(pass.all_k(), pass.bias_grad, 1, pass.beta)}};
  if (pass.x_partials != nullptr) {
    const auto rows = static_cast<int>(pass.rows);  // the partial sums are few
    joins.all[2] = {
        pass.x_partials, pass.n_slabs, rows * pass.all_k(), pass.all_k(), pass.x_grad.data, rows, k,
        pass.alpha};
  }
  unsigned grid = 0;
  for (const Join& join : joins.all) grid += join.blocks;
  LaunchChain chain{stream, true};
  with_storage_type(pass.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (kHasWidePackets<T>) {
      launch_in(chain, "addmm's second stage", join_kernel<T>, grid, kWarps * kWarpSize, joins);
    }
  });
}

}  // namespace backcheck::gpu::affine
