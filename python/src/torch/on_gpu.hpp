// What a family's definitions of `on_gpu` are made of.
#pragma once

#include <map>

#include <cuda_runtime_api.h>

#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/message_passing.hpp>

#include "binding.hpp"

namespace backcheck::python::torch {

/// Returns the call's stream. This module's own CUDA runtime follows the thread's context, which
/// PyTorch keeps on the call's device; but a new thread has none.
inline cudaStream_t enter(const Call& call) {
  thread_local int entered = kHost;
  if (entered != call.device()) {
    const cudaError_t status = cudaSetDevice(call.device());
    if (status != cudaSuccess) throw DeviceError(cudaGetErrorString(status));
    entered = call.device();
  }
  return static_cast<cudaStream_t>(call.stream());
}

inline gpu::DeviceBytes on_device(std::span<std::byte> memory) {
  return {memory.data(), memory.size()};
}

template <class Made>
const Made& build(Call& call, Plan& plan, const auto&... patterns) {
  cudaStream_t stream = enter(call);
  const gpu::PlanBytes bytes = Made::bytes(patterns...);
  plan.streams = {stream};
  return plan.made.emplace<Made>(patterns..., on_device(call.memory(bytes.storage, plan.storage)),
                                 on_device(call.scratch(bytes.scratch)), stream);
}

inline gpu::BlasContext& blas_context(int device) {
  // Never destroyed, since the CUDA runtime may be gone by then.
  static auto* const contexts = new std::map<int, gpu::BlasContext>();
  return (*contexts)[device];
}

/// `kernel` takes what follows the arguments in a call with a plan, or in one without.
void launch_messages(Call& call, std::size_t workspace_bytes, const Plan* plan,
                     const auto& kernel) {
  cudaStream_t stream = enter(call);
  const gpu::DeviceBytes workspace = on_device(call.scratch(workspace_bytes));
  if (plan == nullptr) return kernel(workspace, stream);
  kernel(std::any_cast<const gpu::MessagePassingPlan&>(plan->made), workspace, stream);
}

template <class Args>
void launch_with_cublas(Call& call, const Args& args, std::size_t workspace_bytes,
                        void (*kernel)(const Args&, gpu::BlasContext&, gpu::DeviceBytes,
                                       cudaStream_t)) {
  cudaStream_t stream = enter(call);
  kernel(args, blas_context(call.device()), on_device(call.scratch(workspace_bytes)), stream);
}

}  // namespace backcheck::python::torch
