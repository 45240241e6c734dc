// Arguments and shape rules of the sparse products. docs/operators.md is the contract.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <backcheck/core/sparse.hpp>

namespace backcheck {

/// For matmul_csr_dense and matmul_coo_dense.
struct SparseDenseArgs {
  SparseView x;           ///< [M, K], or a batch
  TensorView y;           ///< [K, N]; beside a batch, that or [B, K, N]
  MutableTensorView out;  ///< [M, N], or [B, M, N]
};

struct SparseDenseGradArgs {
  SparseView x;
  TensorView y;
  TensorView out_grad;
  std::optional<MutableTensorView> x_grad{};  ///< [nnz], in x's stored order
  std::optional<MutableTensorView> y_grad{};  ///< in y's shape
};

/// For masked_matmul_csr.
struct MaskedMatmulArgs {
  TensorView x;           ///< [M, K]; beside a batched mask, that or [B, M, K]
  TensorView y;           ///< [K, N]; beside a batched mask, that or [B, K, N]
  SparsePattern mask;     ///< CSR [M, N], or a batch
  MutableTensorView out;  ///< [nnz], in the mask's stored order
};

struct MaskedMatmulGradArgs {
  TensorView x;
  TensorView y;
  SparseView out_grad;                        ///< CSR
  std::optional<MutableTensorView> x_grad{};  ///< in x's shape
  std::optional<MutableTensorView> y_grad{};  ///< in y's shape
};

/// Where the gradients of a product of two sparse matrices have entries.
enum class GradientPattern : std::uint8_t {
  full,     ///< wherever a term falls: sorted, without repeats, in the operand's index type
  operand,  ///< at the operand's own entries, in their stored order
};

std::string_view name_of(GradientPattern pattern);
/// Reads a name in any letter case. Throws InvalidArgument.
GradientPattern parse_gradient_pattern(std::string_view name);

/// For matmul_csr_csr and matmul_coo_coo, in float32 or float64. All share one format.
struct SparseSparseArgs {
  SparseView x;      ///< [M, K], or a batch
  SparseView y;      ///< [K, N], or a batch of as many
  SparseResult out;  ///< the full pattern, in x's index type
};

struct SparseSparseGradArgs {
  SparseView x;
  SparseView y;
  SparseView out_grad;  ///< with any pattern
  GradientPattern pattern = GradientPattern::full;
  std::optional<SparseResult> x_grad{};
  std::optional<SparseResult> y_grad{};
};

/// The shape of the product, after checking the operands as `check` does.
Shape out_shape(const SparseView& x, const TensorView& y);
Shape out_shape(const SparseView& x, const SparseView& y);

/// Checks shapes, types and attributes, and reads no data. Throws InvalidArgument, or Unsupported
/// for a strided view. A full result's number of entries is for the implementation to check.
void check(const SparseDenseArgs& args);
void check(const SparseDenseGradArgs& args);
void check(const MaskedMatmulArgs& args);
void check(const MaskedMatmulGradArgs& args);
void check(const SparseSparseArgs& args);
void check(const SparseSparseGradArgs& args);

}  // namespace backcheck
