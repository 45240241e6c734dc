// THOR as the staged pipeline on cuBLAS, to race and to judge: pad, batched GEMM, regroup, batched
// GEMM, regroup. Padding is skipped where the blocks are whole.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/thor.hpp>
#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu::baseline {

std::size_t workspace_bytes(const ThorArgs& args);
std::size_t workspace_bytes(const ThorGradArgs& args);

void update_thor_gradient(const ThorArgs& args, BlasContext& context, DeviceBytes workspace,
                          cudaStream_t stream);
void update_thor_gradient_grad(const ThorGradArgs& args, BlasContext& context,
                               DeviceBytes workspace, cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
