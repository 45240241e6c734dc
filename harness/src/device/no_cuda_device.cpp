// The stand-in for a build without the CUDA Toolkit.
#include <backcheck/core/error.hpp>

#include "device/backends.hpp"

namespace backcheck::harness {

GpuInfo find_gpu(int /*ordinal*/) { return {.why_absent = "this build has no CUDA"}; }

std::unique_ptr<Device> open_cuda_device(int ordinal) {
  throw DeviceError(find_gpu(ordinal).why_absent);
}

}  // namespace backcheck::harness
