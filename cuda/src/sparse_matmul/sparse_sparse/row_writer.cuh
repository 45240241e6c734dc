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

/// Sums start as -0, and no term is -0, so one that is still -0 has had no term.
template <class T>
__device__ bool has_term(T sum) {
  return sum != 0 || !signbit(sum);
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

  /// Calls `body(put)`, where `put(k, flat_column, value)` writes the entry at `start + k`.
  template <class T, class Body>
  __device__ void with_putter(std::int64_t start, const Body& body) const {
    T* const values = static_cast<T*>(result_.values) + start;
    if (result_.has_wide_indices || result_.rows != nullptr) {
      return body([&](int k, int column, T value) {
        put_column(start + k, column);
        __stcs(values + k, value);
      });
    }
    // CSR in 32 bits, without the tests that would double a loop's length.
    int* const columns = static_cast<int*>(result_.columns) + start;
    body([&](int k, int column, T value) {
      __stcs(columns + k, column - first_column_);
      __stcs(values + k, value);
    });
  }

  /// A team of kLanes writes `entry_at(k)` for each k below `count`.
  template <int kLanes, class EntryAt>
  __device__ void put_entries(std::int64_t start, int count, const EntryAt& entry_at) const {
    with_putter<decltype(entry_at(0).value)>(start, [&](const auto& put) {
#pragma unroll 1
      for (int k = static_cast<int>(threadIdx.x % kLanes); k < count; k += kLanes) {
        const auto entry = entry_at(k);
        put(k, entry.column, without_negative_zero(entry.value));
      }
    });
  }

 private:
  ResultArrays result_;
  int member_;
  int row_;
  int first_column_;
};

}  // namespace backcheck::gpu::sparse_sparse
