#pragma once

#include <array>

#include "sparse_matmul/csr.hpp"

namespace backcheck::bench {

/// The sizes of x [rows, inner] times y [inner, cols].
enum Side : std::uint8_t { kRows, kInner, kCols };

/// An input or an output of a product.
struct Matrix {
  std::string name;
  Side down;
  Side across;
  const Csr* pattern = nullptr;  ///< null if it is dense
};

/// Narrows a product to a few rows or columns of a sparse input and to what they meet.
class ProductSampler {
 public:
  /// Keeps the first, the last, the heaviest and some others of `matrix` along `side`.
  ProductSampler(const std::array<std::int64_t, 3>& sizes, const Matrix& matrix, Side side,
                 std::int64_t count);

  /// Keeps, of the matrix's other side, only where its kept entries lie.
  void keep_touched(const Matrix& matrix, Side side);

  /// The outputs are dense or lie at an input's entries.
  Sample sample(const Problem& problem, SparseFormat format, const std::vector<Matrix>& inputs,
                const std::vector<Matrix>& outputs) const;
  /// Adds an output with a pattern of its own, of which the offsets are enough. All its columns
  /// must have been kept.
  void add_full(const Matrix& output, SparseFormat format, Sample& sample) const;

 private:
  struct Entries;

  Entries entries_of(const Matrix& matrix) const;
  Slice slice_of(const Matrix& matrix) const;

  std::array<std::int64_t, 3> sizes_;
  std::array<Positions, 3> kept_;
};

}  // namespace backcheck::bench
