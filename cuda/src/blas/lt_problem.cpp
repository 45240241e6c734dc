#include "blas/lt_problem.hpp"

#include <algorithm>
#include <array>

#include "common/sizes.hpp"

namespace backcheck::gpu {
namespace {

constexpr const char* kDescribing = "describing a product to cuBLASLt";

/// A batch of matrices that the product sees as [rows, columns].
template <class Void>
cublasLtMatrixLayoutOpaque_t describe(const BasicMatrices<Void>& matrices, DType dtype,
                                      std::int64_t rows, std::int64_t columns, std::int64_t batch) {
  if (matrices.is_transposed) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout{};
  check_status(
      cublasLtMatrixLayoutInit(&layout, library_type(dtype), columns, rows, matrices.row_stride),
      kDescribing);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    check_status(cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof(value)),
                 kDescribing);
  };
  if (batch > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }
  return layout;
}

cublasLtMatmulDescOpaque_t describe(const Gemm& gemm, const Fusion& fusion,
                                    cublasComputeType_t compute_type) {
  cublasLtMatmulDescOpaque_t operation{};
  check_status(
      cublasLtMatmulDescInit(&operation, compute_type, library_type(accumulator_type(gemm.dtype))),
      kDescribing);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
    check_status(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof(value)),
                 kDescribing);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, gemm.b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, gemm.a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);

  if (fusion.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, fusion.bias);
  } else if (fusion.column_sums != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BGRADA);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, fusion.column_sums);
  }
  return operation;
}

}  // namespace

LtAlignments::LtAlignments(const Gemm& g, const Fusion& fusion) {
  const auto of = [&](const void* data, const auto& matrices, DType dtype) -> std::uint32_t {
    const std::int64_t strides = matrices.row_stride | (g.batch > 1 ? matrices.batch_stride : 0);
    return common_alignment(reinterpret_cast<std::uintptr_t>(data) | (strides * size_of(dtype)),
                            256);
  };
  a = of(g.b.data, g.b, g.dtype);
  b = of(g.a.data, g.a, g.dtype);
  d = of(g.c.data, g.c, g.c_dtype());
  c = fusion.addend == nullptr ? d : of(fusion.addend, g.c, g.dtype);
}

LtProblem::LtProblem(const Gemm& g, const Fusion& fusion, cublasComputeType_t compute_type)
    : operation(describe(g, fusion, compute_type)),
      a(describe(g.b, g.dtype, g.k, g.n, g.batch)),
      b(describe(g.a, g.dtype, g.m, g.k, g.batch)),
      d(describe(g.c, g.c_dtype(), g.m, g.n, g.batch)),
      c(fusion.addend == nullptr
            ? d
            : describe(BasicMatrices<const void>{fusion.addend, g.c.row_stride, g.c.batch_stride},
                       g.dtype, g.m, g.n, g.batch)),
      alignments(g, fusion) {}

std::vector<cublasLtMatmulAlgo_t> LtProblem::candidates(cublasLtHandle_t handle,
                                                        std::uint64_t workspace_bytes,
                                                        LtSearch search) {
  cublasLtMatmulPreferenceOpaque_t preference{};
  check_status(cublasLtMatmulPreferenceInit(&preference), kDescribing);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check_status(
        cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)),
        kDescribing);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, search.reduction_schemes);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, std::min(alignments.a, search.most_alignment));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, std::min(alignments.b, search.most_alignment));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, std::min(alignments.c, search.most_alignment));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, std::min(alignments.d, search.most_alignment));

  std::array<cublasLtMatmulHeuristicResult_t, 8> results{};
  int count = 0;
  if (cublasLtMatmulAlgoGetHeuristic(handle, &operation, &a, &b, &c, &d, &preference,
                                     results.size(), results.data(),
                                     &count) != CUBLAS_STATUS_SUCCESS) {
    return {};
  }
  std::vector<cublasLtMatmulAlgo_t> algorithms(count);
  for (int i = 0; i < count; ++i) algorithms[i] = results[i].algo;
  return algorithms;
}

int setting(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t attribute) {
  std::int32_t value = 0;
  check_status(
      cublasLtMatmulAlgoConfigGetAttribute(&algorithm, attribute, &value, sizeof(value), nullptr),
      "inspecting a cuBLASLt algorithm");
  return value;
}

}  // namespace backcheck::gpu
