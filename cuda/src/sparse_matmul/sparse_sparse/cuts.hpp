#pragma once

#include "sparse_matmul/sparse_sparse/compressed.hpp"

namespace backcheck::gpu::sparse_sparse {

/// Where the rows of a right factor cross from one cell of columns into the next. A cell is as wide
/// as a slice, so a slice's share of a row takes two loads in place of two searches.
struct Cuts {
  int* positions = nullptr;  ///< [cells + 1, rows]; null if that is too large, or for one cell
  int rows = 0;
  int cells = 0;  ///< in one member
  int width_log2 = 0;

  static Cuts carve(Carver& memory, const Compressed& left, const Compressed& right,
                    int member_cols);
  void find(const Compressed& right, int member_cols, cudaStream_t stream) const;
};

}  // namespace backcheck::gpu::sparse_sparse
