// The kernels of one product write different rows, so they need not wait for each other. The heavy
// tasks start first, and the light ones fill the device around them.
#pragma once

#include "common/device_limits.hpp"
#include "common/launch_chain.cuh"

namespace backcheck::gpu::sparse_sparse {

/// Leaves room for the little that the kernels declare themselves.
inline constexpr std::size_t kStaticSharedBytes = 1024;

/// The dynamic shared memory that a block may have on the current device.
inline std::size_t most_shared_bytes() {
  return current_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticSharedBytes;
}

/// A kernel opens with `release_next_kernel` and ends with this.
__device__ inline void end_after_previous_kernel() {
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) wait_for_previous_kernel();
}

struct Grid {
  std::int64_t blocks;
  int threads;
  std::size_t shared_bytes;
};

template <class... Parameters>
void launch_beside(LaunchChain& chain, const char* name, void (*kernel)(Parameters...), Grid grid,
                   const Parameters&... arguments) {
  if (grid.shared_bytes + kStaticSharedBytes > 48 << 10) {
    allow_shared_bytes(kernel, static_cast<int>(most_shared_bytes()));
  }
  launch_with_shared(chain, name, kernel, dim3(grid.blocks), grid.threads, grid.shared_bytes,
                     arguments...);
}

}  // namespace backcheck::gpu::sparse_sparse
