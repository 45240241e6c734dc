// Tuned addmm. All views are of device memory.
//
// The calls only enqueue work on `stream`: they do not allocate or synchronise, so they can be
// captured in a graph, and called from many threads, each with its own context and workspace.
// Some work may run on the context's side stream; events keep it in `stream`'s order.
// Outputs must not overlap each other or an input. 16-bit results are summed in float32, on tensor
// cores, and rounded once; float32 never drops to TF32. Results are the same bit for bit for the
// same arguments, alignment, build and card.
//
// Bad arguments throw InvalidArgument before anything is written. A failed launch throws
// DeviceError. So does an error that an earlier CUDA call left pending, before anything is written.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/addmm.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

/// The workspace that a call needs. It depends on no pointer and on no data.
std::size_t workspace_bytes(const AddmmArgs& args);
std::size_t workspace_bytes(const AddmmGradArgs& args);

void addmm(const AddmmArgs& args, BlasContext& context, DeviceBytes workspace, cudaStream_t stream);
void addmm_grad(const AddmmGradArgs& args, BlasContext& context, DeviceBytes workspace,
                cudaStream_t stream);

}  // namespace backcheck::gpu
