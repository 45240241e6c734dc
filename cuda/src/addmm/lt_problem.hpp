// A product in cuBLASLt's terms. That is column-major, so it is asked for the transpose: its A is
// our b, and its B our a.
#pragma once

#include <vector>

#include "addmm/blas_lt.hpp"

namespace backcheck::gpu::affine {

struct LtOperand {
  cublasLtMatrixLayoutOpaque_t layout;
  std::uint32_t alignment;  ///< of every row, in bytes
};

struct LtProblem {
  LtProblem(const Gemm& gemm, const Fusion& fusion);

  /// The heuristic's candidates, best first, that join split sums only by these schemes.
  std::vector<cublasLtMatmulAlgo_t> candidates(cublasLtHandle_t handle,
                                               std::uint64_t workspace_bytes,
                                               std::uint32_t schemes);

  cublasLtMatmulDescOpaque_t operation;
  LtOperand a, b, d, c;
};

int setting(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t attribute);

}  // namespace backcheck::gpu::affine
