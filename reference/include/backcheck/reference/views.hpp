// Tensor views as Eigen arrays.
#pragma once

#include <backcheck/core/tensor_view.hpp>
#include <backcheck/reference/scalars.hpp>

namespace backcheck::reference {

/// The first axis by all the others.
template <class T>
RowsView<T> rows_of(const TensorView& view) {
  return {static_cast<const T*>(view.data), view.shape[0], view.shape.row().elements()};
}

Indices indices_of(const TensorView& view);

/// For each flat position of `whole`, the flat position of `part` that is broadcast to it.
Indices broadcast_positions(const Shape& part, const Shape& whole);

}  // namespace backcheck::reference
