// Click features in the usual design, to race and to judge: a thread for each element. It trusts
// `lod`.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/cvm.hpp>

namespace backcheck::gpu::baseline {

void cvm(const CvmArgs& args, cudaStream_t stream);
void cvm_grad(const CvmGradArgs& args, cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
