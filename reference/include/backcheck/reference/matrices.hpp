// Float tensors as Eigen matrices of any scalar, for the references that only multiply and add.
#pragma once

#include <functional>

#include <backcheck/reference/views.hpp>

namespace backcheck::reference {

using Eigen::Index;

/// Turns a stored value into the scalar that a reference computes in.
template <class Acc>
using Lift = std::function<Acc(double)>;

/// The last axis by all the others, so that a batch's members lie one below another.
Rows<double> stacked_rows(const TensorView& view);

template <class Acc>
Rows<Acc> lifted(const TensorView& view, const Lift<Acc>& lift) {
  const Rows<double> stored = stacked_rows(view);
  Rows<Acc> matrix(stored.rows(), stored.cols());
  for (Index i = 0; i < stored.size(); ++i) matrix.data()[i] = lift(stored.data()[i]);
  return matrix;
}

template <class Acc>
Rows<Acc> product(const Rows<Acc>& a, const Rows<Acc>& b) {
  Rows<Acc> c = zeros<Acc>(a.rows(), b.cols());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.cols(); ++k) {
      for (Index j = 0; j < b.cols(); ++j) c(i, j) = c(i, j) + a(i, k) * b(k, j);
    }
  }
  return c;
}

template <class Acc>
Rows<Acc> transposed(const Rows<Acc>& matrix) {
  return matrix.transpose();
}

/// Adds `part` to `whole`, with its first element at (top, left).
template <class Acc>
void add_at(Rows<Acc>& whole, Index top, Index left, const Rows<Acc>& part) {
  for (Index i = 0; i < part.rows(); ++i) {
    for (Index j = 0; j < part.cols(); ++j) {
      whole(top + i, left + j) = whole(top + i, left + j) + part(i, j);
    }
  }
}

}  // namespace backcheck::reference
