#include "sparse_matmul/csr.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <backcheck/harness/parallel.hpp>

namespace backcheck::bench {
namespace {

void for_stretches(std::int64_t rows, const std::function<void(std::int64_t, std::int64_t)>& body) {
  harness::for_stretches(rows, rows / available_cores() / 8 + 1, body);
}

Csr grouped(const Positions& row, const Positions& col, std::int64_t rows, std::int64_t cols) {
  Csr matrix{rows, cols, Positions(rows + 1), Positions(col.size())};
  for (const std::int64_t r : row) ++matrix.offsets[r + 1];
  std::partial_sum(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin());
  Positions next = matrix.offsets;
  for (std::size_t k = 0; k < row.size(); ++k) matrix.columns[next[row[k]]++] = col[k];
  return matrix;
}

Positions row_of_each_entry(const Csr& matrix) {
  Positions row;
  row.reserve(matrix.entries());
  for (std::int64_t r = 0; r < matrix.rows; ++r) row.resize(matrix.offsets[r + 1], r);
  return row;
}

/// Calls `found(r, col)` once for each entry of the product.
template <class Found>
void walk_product(const Csr& a, const Csr& b, const Found& found) {
  for_stretches(a.rows, [&](std::int64_t first, std::int64_t end) {
    std::vector<std::int32_t> last_row(b.cols, -1);
    for (auto r = static_cast<std::int32_t>(first); r < end; ++r) {
      for (const std::int64_t k : a.row(r)) {
        for (const std::int64_t col : b.row(k)) {
          if (std::exchange(last_row[col], r) != r) found(r, col);
        }
      }
    }
  });
}

void sort_rows(Csr& matrix) {
  for_stretches(matrix.rows, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t r = first; r < end; ++r) {
      std::sort(matrix.columns.begin() + matrix.offsets[r],
                matrix.columns.begin() + matrix.offsets[r + 1]);
    }
  });
}

}  // namespace

Csr Csr::of(const EdgeList& entries, std::int64_t rows, std::int64_t cols) {
  Csr repeating = grouped(entries.src, entries.dst, rows, cols);
  sort_rows(repeating);
  Csr matrix{rows, cols, {0}, {}};
  matrix.columns.reserve(repeating.entries());
  for (std::int64_t r = 0; r < rows; ++r) {
    std::ranges::unique_copy(repeating.row(r), std::back_inserter(matrix.columns));
    matrix.offsets.push_back(std::ssize(matrix.columns));
  }
  return matrix;
}

Csr Csr::transposed() const { return grouped(columns, row_of_each_entry(*this), cols, rows); }

void Csr::write(const std::string& name, SparseFormat format, Tensors& tensors) const {
  if (format == SparseFormat::csr) {
    tensors[name + ".row_offsets"] = Tensor::of_indices(DType::int32, offsets);
    tensors[name + ".col_indices"] = Tensor::of_indices(DType::int32, columns);
    return;
  }
  Positions both = row_of_each_entry(*this);
  both.insert(both.end(), columns.begin(), columns.end());
  tensors[name + ".indices"] = Tensor::of_indices(DType::int32, both).reshaped({2, entries()});
}

Csr product(const Csr& a, const Csr& b, bool with_columns) {
  Csr c{a.rows, b.cols, Positions(a.rows + 1), {}};
  walk_product(a, b, [&](std::int64_t r, std::int64_t /*col*/) { ++c.offsets[r + 1]; });
  std::partial_sum(c.offsets.begin(), c.offsets.end(), c.offsets.begin());
  if (!with_columns) return c;
  c.columns.resize(c.entries());
  Positions next = c.offsets;
  walk_product(a, b, [&](std::int64_t r, std::int64_t col) { c.columns[next[r]++] = col; });
  sort_rows(c);
  return c;
}

}  // namespace backcheck::bench
