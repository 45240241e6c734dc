// A product in cuBLASLt's terms. That is column-major, so it is asked for the transpose: its A is
// our b, and its B our a.
#pragma once

#include <vector>

#include "blas/state.hpp"

namespace backcheck::gpu {

/// Of every row of each matrix, in bytes.
struct LtAlignments {
  LtAlignments(const Gemm& gemm, const Fusion& fusion);

  std::uint32_t a, b, c, d;
};

/// What the heuristic may assume.
struct LtSearch {
  std::uint32_t reduction_schemes;
  std::uint32_t most_alignment = 256;
};

struct LtProblem {
  LtProblem(const Gemm& gemm, const Fusion& fusion, cublasComputeType_t compute_type);

  /// The heuristic's candidates, best first.
  std::vector<cublasLtMatmulAlgo_t> candidates(cublasLtHandle_t handle,
                                               std::uint64_t workspace_bytes, LtSearch search);

  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t a, b, d, c;
  LtAlignments alignments;
};

int setting(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t attribute);

}  // namespace backcheck::gpu
