#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>

#include "stream.hpp"

namespace backcheck::python {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw DeviceError(cudaGetErrorString(status));
}

}  // namespace

void wait_for(void* stream) { check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream))); }

void upload(void* to, std::span<const std::byte> from, void* stream) {
  check(cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice,
                        static_cast<cudaStream_t>(stream)));
  wait_for(stream);
}

}  // namespace backcheck::python
