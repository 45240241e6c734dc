// A call's operands, and how they are brought into a form that cuSPARSE takes.
#pragma once

#include <backcheck/core/sparse.hpp>

#include "recipe.hpp"
#include "sparse_matmul/entries.hpp"

namespace backcheck::gpu::baseline {

/// A pattern as one matrix, sorted by row, with int32 indices. A batch is block-diagonal, except
/// along an axis whose dense operand is shared.
struct SortedMatrix {
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t entries;
  int* offsets;
  int* row_indices;
  int* col_indices;
  const int* stored_at;  ///< null if this is the stored order
  DeviceBuffer memory;

  /// Waits for the stream.
  SortedMatrix(const SparsePattern& pattern, EntryOrder order, cudaStream_t stream);
};

/// A dense operand that has one row for each row, or each column, of the sparse matrix.
struct Dense {
  void* data;
  DType dtype;
  std::int64_t members;  ///< 1 if it is shared
  std::int64_t rows;     ///< of one member
  std::int64_t width;
  bool is_transposed;  ///< each member is stored as [width, rows]

  static Dense of(const TensorView& view, bool is_transposed);

  std::int64_t flat_rows() const { return members * rows; }
  std::int64_t elements() const { return flat_rows() * width; }
};

struct Staging {
  DType dtype;      ///< that cuSPARSE sees
  bool transposes;  ///< by a kernel of its own; else cuSPARSE is told of the other layout
};

/// The operand as cuSPARSE reads it, after the stages that this adds.
Dense stage_input(Recipe& recipe, const Dense& dense, Staging staging);

/// Where cuSPARSE writes the operand. The stages that bring it back are added to `after`.
Dense stage_output(Recipe& after, const Dense& dense, Staging staging);

/// As [flat_rows, width], or as its transpose if that is how `order` reads the memory.
struct DescribedDense {
  cusparseDnMatDescr_t descriptor;
  bool is_transposed;
};
DescribedDense describe(Recipe& recipe, const Dense& dense, cusparseOrder_t order);

}  // namespace backcheck::gpu::baseline
