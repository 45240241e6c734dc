// Sparse matrices, as views of memory that the caller owns.
#pragma once

#include <cstdint>
#include <optional>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

enum class SparseFormat : std::uint8_t { csr, coo };

/// Where a matrix, or each member of a batch, has entries. They may be unsorted and may repeat.
struct SparsePattern {
  Shape shape;  ///< [rows, cols] or [B, rows, cols]
  /// CSR's `col_indices` [nnz], or COO's `indices` [2 or 3, nnz]; int32 or int64.
  TensorView indices;
  /// CSR only: [B * rows + 1], of the same type, running on across the batch.
  std::optional<TensorView> row_offsets{};

  static SparsePattern csr(const Shape& shape, const TensorView& row_offsets,
                           const TensorView& col_indices) {
    return {shape, col_indices, row_offsets};
  }
  static SparsePattern coo(const Shape& shape, const TensorView& indices) {
    return {shape, indices};
  }

  // These are for a pattern that an operator's `check` has accepted.
  SparseFormat format() const { return row_offsets ? SparseFormat::csr : SparseFormat::coo; }
  bool is_batch() const { return shape.rank() == 3; }
  std::int64_t members() const { return is_batch() ? shape[0] : 1; }
  std::int64_t rows() const { return shape[shape.rank() - 2]; }
  std::int64_t cols() const { return shape[shape.rank() - 1]; }
  std::int64_t entries() const { return indices.shape[indices.shape.rank() - 1]; }
};

struct SparseView {
  SparsePattern pattern;
  TensorView values;  ///< [nnz]
};

/// Room for a sparse result. One that lies at an operand's own entries is its values alone.
struct SparseResult {
  MutableTensorView values;
  std::optional<MutableTensorView> indices{};
  std::optional<MutableTensorView> row_offsets{};
};

}  // namespace backcheck
