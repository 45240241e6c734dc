#pragma once

#include <cuda_runtime_api.h>

namespace backcheck::gpu {

/// The kernels of one call, on one stream. From sm_90 on, each but the first may start before the
/// one ahead of it has ended, which hides its launch. See launch_chain.cuh.
struct LaunchChain {
  cudaStream_t stream;
  bool has_started = false;
};

}  // namespace backcheck::gpu
