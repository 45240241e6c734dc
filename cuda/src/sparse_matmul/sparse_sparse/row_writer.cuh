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

/// Kernels group their sums differently, and must not differ in the sign of a zero.
template <class T>
__device__ T without_negative_zero(T value) {
  return value == 0 ? T{0} : value;
}

template <class T>
struct alignas(2 * sizeof(T)) Entry {
  T value;
  int column;
};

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

  /// A team of kLanes writes `entry_at(k)` for each k below `count`.
  template <int kLanes, class EntryAt>
  __device__ void put_entries(std::int64_t start, int count, const EntryAt& entry_at) const {
    const auto put_each = [&](const auto& put_column_at) {
      auto* values = static_cast<decltype(entry_at(0).value)*>(result_.values) + start;
#pragma unroll 1
      for (int k = static_cast<int>(threadIdx.x % kLanes); k < count; k += kLanes) {
        const auto entry = entry_at(k);
        put_column_at(k, entry.column);
        __stcs(values + k, without_negative_zero(entry.value));
      }
    };
    if (result_.has_wide_indices || result_.rows != nullptr) {
      return put_each([&](int k, int column) { put_column(start + k, column); });
    }
    // CSR in 32 bits, without the tests that would double the loop's length.
    int* columns = static_cast<int*>(result_.columns) + start;
    put_each([&](int k, int column) { __stcs(columns + k, column - first_column_); });
  }

 private:
  ResultArrays result_;
  int member_;
  int row_;
  int first_column_;
};

}  // namespace backcheck::gpu::sparse_sparse
