// addmm in the usual design, to race and to judge. The forward broadcasts `input` and adds one
// cuBLAS product to it; the backward is two cuBLAS products and a reduction. Each product takes
// the library's first choice of algorithm, unless that one is known to give wrong sums.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/addmm.hpp>
#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu::baseline {

std::size_t workspace_bytes(const AddmmArgs& args);
std::size_t workspace_bytes(const AddmmGradArgs& args);

void addmm(const AddmmArgs& args, BlasContext& context, DeviceBytes workspace, cudaStream_t stream);
void addmm_grad(const AddmmGradArgs& args, BlasContext& context, DeviceBytes workspace,
                cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
