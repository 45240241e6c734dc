// Large sparse patterns on the host.
#pragma once

#include <backcheck/core/sparse.hpp>

#include "workload.hpp"

namespace backcheck::bench {

/// Sorted within each row.
struct Csr {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  Positions offsets;
  Positions columns;

  /// Without repeats.
  static Csr of(const EdgeList& entries, std::int64_t rows, std::int64_t cols);

  std::int64_t entries() const { return offsets.back(); }
  std::span<const std::int64_t> row(std::int64_t r) const {
    return std::span(columns).subspan(offsets[r], offsets[r + 1] - offsets[r]);
  }
  Csr transposed() const;
  /// Adds the index arrays of a sparse argument, in int32.
  void write(const std::string& name, SparseFormat format, Tensors& tensors) const;
};

/// The full pattern of a b. Unless `with_columns`, only its offsets.
Csr product(const Csr& a, const Csr& b, bool with_columns);

}  // namespace backcheck::bench
