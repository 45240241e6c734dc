// For the coverage build. A launch by cudaLaunchKernelEx passes through none of the kernel's own
// host code, so gcov cannot count it. The linker sends it here, and the kernel's name is logged.
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>

#include <cuda_runtime_api.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" decltype(cudaLaunchKernelExC) __real_cudaLaunchKernelExC;

extern "C" cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                                  const void* kernel, void** arguments) {
  static std::mutex mutex;
  static std::set<const void*> logged;
  const char* const log = std::getenv("BACKCHECK_LAUNCH_LOG");
  if (const std::scoped_lock lock(mutex); log != nullptr && logged.insert(kernel).second) {
    const char* name = "";
    cudaFuncGetName(&name, kernel);
    std::ofstream(log, std::ios::app) << name << '\n';
  }
  return __real_cudaLaunchKernelExC(config, kernel, arguments);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
