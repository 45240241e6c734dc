#pragma once

#include "common/launch_chain.hpp"
#include "common/status.hpp"

namespace backcheck::gpu {

/// The next kernel may start once every block has called this or ended.
__device__ inline void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// Returns when the kernel ahead has ended. At least one thread of a chained kernel must call it,
/// so that its own end implies that of all the earlier ones.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// What counts is the code that will run, which may have been built for an older card. It is the
/// same for all our kernels, and asking takes microseconds.
inline bool may_overlap(const void* kernel, const char* name) {
  thread_local int asked_on = -1;
  thread_local bool answer = false;
  int device = 0;
  check_status(cudaGetDevice(&device), name);
  if (device != asked_on) {
    cudaFuncAttributes built{};
    check_status(cudaFuncGetAttributes(&built, kernel), name);
    answer = built.ptxVersion >= 90;
    asked_on = device;
  }
  return answer;
}

template <class... Parameters>
void launch_with_shared(LaunchChain& chain, const char* name, void (*kernel)(Parameters...),
                        dim3 grid, unsigned threads, std::size_t shared_bytes,
                        const Parameters&... arguments) {
  const bool overlaps =
      chain.has_started && may_overlap(reinterpret_cast<const void*>(kernel), name);
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid,         dim3(threads), shared_bytes,
                                  chain.stream, &overlap,      overlaps ? 1U : 0U};
  const cudaError_t status = cudaLaunchKernelEx(&config, kernel, arguments...);
  check_launch(name);
  check_status(status, name);
  chain.has_started = true;
}

template <class... Parameters>
void launch_in(LaunchChain& chain, const char* name, void (*kernel)(Parameters...), dim3 grid,
               unsigned threads, const Parameters&... arguments) {
  launch_with_shared(chain, name, kernel, grid, threads, 0, arguments...);
}

}  // namespace backcheck::gpu
