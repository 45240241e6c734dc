#pragma once

#include <type_traits>

#include "sparse_matmul/sparse_sparse/compressed.hpp"

namespace backcheck::gpu::sparse_sparse {

/// A matrix as the kernels read it.
struct Factor {
  const int* offsets = nullptr;
  const int* columns = nullptr;
  const void* values = nullptr;  ///< null while a result is sized

  static Factor of(const Compressed& matrix, const void* values = nullptr) {
    return {matrix.offsets, matrix.columns, values};
  }
};

struct Factors {
  Factor left;
  Factor right;
};

/// Calls `body(std::type_identity<T>{})` with float or double.
template <class Body>
void with_value_type(DType dtype, Body&& body) {
  if (dtype == DType::float32) return body(std::type_identity<float>{});
  body(std::type_identity<double>{});
}

}  // namespace backcheck::gpu::sparse_sparse
