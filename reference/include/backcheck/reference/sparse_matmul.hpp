// The definition of the sparse products. Each forward and each gradient is one of three products of
// the operands and their transposes. Results are not yet rounded to the storage type.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include <backcheck/core/sparse.hpp>
#include <backcheck/reference/matrices.hpp>

namespace backcheck::reference {

struct Position {
  Index member, row, col;

  auto operator<=>(const Position&) const = default;
};

/// In stored order. The offsets must be valid.
std::vector<Position> positions_of(const SparsePattern& pattern);

template <class Acc>
struct Entry {
  Position at;
  Acc value;
};

template <class Acc>
using Sparse = std::vector<Entry<Acc>>;

template <class Acc>
Sparse<Acc> lifted(const SparseView& view, const Lift<Acc>& lift) {
  const Rows<Acc> values = lifted(view.values, lift);
  Sparse<Acc> matrix;
  matrix.reserve(values.size());
  for (const Position& at : positions_of(view.pattern)) {
    matrix.push_back({at, values(0, std::ssize(matrix))});
  }
  return matrix;
}

template <class Acc>
Sparse<Acc> transposed(Sparse<Acc> matrix) {
  for (Entry<Acc>& entry : matrix) std::swap(entry.at.row, entry.at.col);
  return matrix;
}

/// A dense matrix for each member, or one that all share, perhaps seen transposed.
template <class Acc>
struct Dense {
  Rows<Acc> stored;
  Index member_rows;  ///< 0 if it is shared
  Index rows, cols;
  bool is_transposed = false;

  Dense(Rows<Acc> values, const Shape& shape)
      : stored(std::move(values)),
        member_rows(shape.rank() == 3 ? shape[1] : 0),
        rows(shape.end()[-2]),
        cols(shape.end()[-1]) {}

  static Dense zeros(const Shape& shape) {
    const Index members = shape.rank() == 3 ? shape[0] : 1;
    return {reference::zeros<Acc>(members * shape.end()[-2], shape.end()[-1]), shape};
  }

  Index flat(Index member, Index i, Index j) const {
    return (member * member_rows + (is_transposed ? j : i)) * stored.cols() +
           (is_transposed ? i : j);
  }
  Acc& operator()(Index member, Index i, Index j) { return stored.data()[flat(member, i, j)]; }
  const Acc& operator()(Index member, Index i, Index j) const {
    return stored.data()[flat(member, i, j)];
  }
};

template <class Acc>
Dense<Acc> transposed(Dense<Acc> matrix) {
  std::swap(matrix.rows, matrix.cols);
  matrix.is_transposed = !matrix.is_transposed;
  return matrix;
}

/// c + a b, as c is stored. A shared c gets the sum over the members.
template <class Acc>
Rows<Acc> add_product(Dense<Acc> c, const Sparse<Acc>& a, const Dense<Acc>& b) {
  for (const auto& [at, value] : a) {
    for (Index j = 0; j < b.cols; ++j) {
      c(at.member, at.row, j) = c(at.member, at.row, j) + value * b(at.member, at.col, j);
    }
  }
  return std::move(c.stored);
}

/// a b, at these positions only.
template <class Acc>
Rows<Acc> product_at(const std::vector<Position>& positions, const Dense<Acc>& a,
                     const Dense<Acc>& b) {
  Rows<Acc> values = zeros<Acc>(1, std::ssize(positions));
  for (Index e = 0; e < values.size(); ++e) {
    const auto [member, i, j] = positions[e];
    for (Index k = 0; k < a.cols; ++k) {
      values(0, e) = values(0, e) + a(member, i, k) * b(member, k, j);
    }
  }
  return values;
}

/// a b, with an entry wherever a term falls: sorted, and without repeats.
template <class Acc>
Sparse<Acc> product(const Sparse<Acc>& a, const Sparse<Acc>& b) {
  const auto by_row = [](const Sparse<Acc>& matrix) {
    std::map<std::pair<Index, Index>, std::vector<const Entry<Acc>*>> rows;
    for (const Entry<Acc>& entry : matrix) rows[{entry.at.member, entry.at.row}].push_back(&entry);
    return rows;
  };
  auto b_rows = by_row(b);
  Sparse<Acc> c;
  for (const auto& [row, lefts] : by_row(a)) {
    std::map<Index, Acc> sums;
    for (const Entry<Acc>* left : lefts) {
      for (const Entry<Acc>* right : b_rows[{row.first, left->at.col}]) {
        Acc& sum = sums[right->at.col];
        sum = sum + left->value * right->value;
      }
    }
    for (const auto& [col, sum] : sums) c.push_back({{row.first, row.second, col}, sum});
  }
  return c;
}

/// The values of a sorted matrix at these positions; 0 where it has no entry.
template <class Acc>
Rows<Acc> values_at(const std::vector<Position>& positions, const Sparse<Acc>& sorted) {
  Rows<Acc> values = zeros<Acc>(1, std::ssize(positions));
  for (Index e = 0; e < values.size(); ++e) {
    const auto found = std::ranges::lower_bound(sorted, positions[e], {}, &Entry<Acc>::at);
    if (found != sorted.end() && found->at == positions[e]) values(0, e) = found->value;
  }
  return values;
}

}  // namespace backcheck::reference
