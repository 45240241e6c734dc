// Tuned THOR preconditioning. All views are of device memory.
//
// The calls only enqueue work on `stream`: they do not allocate, synchronise or keep state, so they
// can be captured in a graph and called from many threads, each with its own context and workspace.
// Outputs must not overlap each other or an input. Results are the same bit for bit for the same
// arguments, alignment, build and card. The 16-bit types may run on tensor cores, and each of their
// results rounds one product of two factors to that type; float32 is never run as TF32.
//
// Bad arguments throw InvalidArgument before anything is written. A failed launch throws
// DeviceError. So does an error that an earlier CUDA call left pending, before anything is written.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/thor.hpp>
#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

/// These depend on no pointer and on no data. The forward needs none at a split_dim of 128.
std::size_t workspace_bytes(const ThorArgs& args);
std::size_t workspace_bytes(const ThorGradArgs& args);

void update_thor_gradient(const ThorArgs& args, BlasContext& context, DeviceBytes workspace,
                          cudaStream_t stream);
void update_thor_gradient_grad(const ThorGradArgs& args, BlasContext& context,
                               DeviceBytes workspace, cudaStream_t stream);

}  // namespace backcheck::gpu
