// The tall pass's second stage: y_grad = alpha * (the sum of the blocks' partial sums), and
// bias_grad likewise with beta. A block takes 32 columns of one row; its warps share the partial
// sums and are joined in a fixed order. They are still in L2, so latency is the limit.
#include "addmm/tall.hpp"
#include "common/launch_chain.cuh"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr int kWarps = 16;

template <class T>
__global__ void __launch_bounds__(kWarps* kWarpSize)
    join_kernel(const __grid_constant__ TallPass pass, int blocks) {
  __shared__ float shared[kWarps][kWarpSize];
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int n = pass.out_grad.width;
  const int column = blockIdx.x * kWarpSize + lane;
  const bool is_bias = pass.bias_grad != nullptr && blockIdx.y + 1 == gridDim.y;
  const int row = is_bias ? pass.padded_k : blockIdx.y;
  const float* from = pass.partials + row * pass.padded_n + column;
  const int stride = (pass.padded_k + 1) * pass.padded_n;

  wait_for_previous_kernel();

  constexpr int kLoads = 9;  // One round for Hopper's 132 multiprocessors.
  float total = 0;
  for (int first = warp; first < blocks; first += kLoads * kWarps) {
    float values[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int block = first + i * kWarps;
      values[i] = block < blocks ? from[block * stride] : 0;
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) total += values[i];
  }
  shared[warp][lane] = total;
  __syncthreads();
  if (warp != 0 || column >= n) return;
#pragma unroll
  for (int other = 1; other < kWarps; ++other) total += shared[other][lane];
  if (is_bias) {
    static_cast<T*>(pass.bias_grad)[column] = static_cast<T>(pass.beta * total);
  } else {
    static_cast<T*>(pass.y_grad)[row * n + column] = static_cast<T>(pass.alpha * total);
  }
}

}  // namespace

void launch_tall_join(const TallPass& pass, int blocks, cudaStream_t stream) {
  const int rows =
      (pass.y_grad != nullptr ? pass.x.width : 0) + (pass.bias_grad != nullptr ? 1 : 0);
  const dim3 grid(static_cast<unsigned>(ceil_div(pass.out_grad.width, kWarpSize)), rows);
  LaunchChain chain{stream, true};
  with_storage_type(pass.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (kHasWidePackets<T>) {
      launch_in(chain, "addmm's second stage", join_kernel<T>, grid, kWarps * kWarpSize, pass,
                blocks);
    }
  });
}

}  // namespace backcheck::gpu::affine
