// cuSPARSE's products as recipes. Making one throws Unsupported if cuSPARSE declines it.
#pragma once

#include "operands.hpp"

namespace backcheck::gpu::baseline {

struct Algorithm {
  const char* name;
  bool is_coo = false;
  cusparseSpMMAlg_t for_matrix = CUSPARSE_SPMM_ALG_DEFAULT;
  /// For a dense operand of one column.
  std::optional<cusparseSpMVAlg_t> for_vector{};
};

struct Library {
  cusparseHandle_t handle;
  cudaStream_t stream;
  /// Preprocesses, and trusts cuSPARSE not to read an output that it scales by 0.
  bool is_racing;
};

/// out = op(matrix) dense
struct Spmm {
  std::shared_ptr<const SortedMatrix> matrix;
  bool transposes_matrix;
  TensorView values;
  bool caches_values;
  Dense dense;
  Dense out;
};
Recipe make_recipe(const Spmm& spmm, const Algorithm& algorithm, Staging staging,
                   const Library& library);

/// out = left rightT, at the matrix's entries
struct Sddmm {
  std::shared_ptr<const SortedMatrix> matrix;
  Dense left;
  Dense right;
  MutableTensorView out;
};
Recipe make_recipe(const Sddmm& sddmm, Staging staging, const Library& library);

}  // namespace backcheck::gpu::baseline
