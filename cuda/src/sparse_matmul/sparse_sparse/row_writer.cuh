#pragma once

#include "sparse_matmul/sparse_sparse/full_product.hpp"

namespace backcheck::gpu::sparse_sparse {

__device__ inline void put_index(void* array, bool is_wide, std::int64_t position,
                                 std::int64_t index) {
  if (is_wide) {
    __stcs(static_cast<long long*>(array) + position, static_cast<long long>(index));
  } else {
    __stcs(static_cast<int*>(array) + position, static_cast<int>(index));
  }
}

/// Writes the entries of one row, in either format and index type. The result is marked as written
/// once, which keeps the factors in the cache.
class RowWriter {
 public:
  __device__ RowWriter(const Work& work, int flat_row)
      : result_(work.result),
        member_(flat_row / result_.member_rows),
        row_(flat_row % result_.member_rows),
        first_column_(member_ * work.member_cols) {}

  __device__ void put_column(std::int64_t position, int flat_column) const {
    const bool is_wide = result_.has_wide_indices;
    put_index(result_.columns, is_wide, position, flat_column - first_column_);
    if (result_.rows == nullptr) return;
    put_index(result_.rows, is_wide, position, row_);
    if (result_.members != nullptr) put_index(result_.members, is_wide, position, member_);
  }

  template <class T>
  __device__ void put_value(std::int64_t position, T value) const {
    __stcs(static_cast<T*>(result_.values) + position, value);
  }

 private:
  ResultArrays result_;
  int member_;
  int row_;
  int first_column_;
};

}  // namespace backcheck::gpu::sparse_sparse
