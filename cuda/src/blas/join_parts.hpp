#pragma once

#include <cuda_runtime_api.h>

#include "blas/gemm.hpp"

namespace backcheck::gpu {

/// Finishes a 16-bit product whose first `terms_done` terms lie in [parts, m, n] partial sums.
void join_parts(const Gemm& gemm, const float* partials, int parts, std::int64_t terms_done,
                cudaStream_t stream);

}  // namespace backcheck::gpu
