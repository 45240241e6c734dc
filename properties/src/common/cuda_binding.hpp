// Between the harness's calls and those of the CUDA kernels.
#pragma once

#include <mutex>

#include <cuda_runtime_api.h>

#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/device_bytes.hpp>

#include "common/description.hpp"

namespace backcheck::properties {

inline gpu::DeviceBytes bytes_of(std::span<std::byte> memory) {
  return {memory.data(), memory.size()};
}
inline cudaStream_t stream_of(const Call& call) { return static_cast<cudaStream_t>(call.stream); }

template <class Args>
using BlasKernel = void (*)(const Args&, gpu::BlasContext&, gpu::DeviceBytes, cudaStream_t);

/// One for each stream, since a context serves one caller at a time. It is made on first use, so
/// only where it runs, and never destroyed, since the CUDA runtime may be gone by then.
inline gpu::BlasContext& context_for(void* stream) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<void*, gpu::BlasContext>();
  const std::scoped_lock lock(mutex);
  return (*contexts)[stream];
}

/// Binds a kernel that takes a context.
template <class Args>
void bind_blas(Implementation& implementation, Args (*args_of)(const Call&),
               std::type_identity_t<std::size_t (*)(const Args&)> workspace_bytes,
               std::type_identity_t<BlasKernel<Args>> kernel) {
  implementation.scratch_bytes = [=](const Call& call) {
    return ScratchOf<std::size_t>{.workspace = workspace_bytes(args_of(call))};
  };
  implementation.prepare = [=](const Call& call) -> Launch {
    return [kernel, args = args_of(call), blas = &context_for(call.stream),
            workspace = bytes_of(call.scratch.workspace),
            stream = stream_of(call)] { kernel(args, *blas, workspace, stream); };
  };
}

}  // namespace backcheck::properties
