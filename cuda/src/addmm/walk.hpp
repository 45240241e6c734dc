#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include <backcheck/core/shape.hpp>

namespace backcheck::gpu::affine {

/// The size of an axis counted from the last one, as broadcasting aligns them.
inline std::int64_t size_from_end(const Shape& shape, int axis) {
  return axis < shape.rank() ? shape[shape.rank() - 1 - axis] : 1;
}

/// Turns a position along some axes into an offset in a tensor.
struct Walk {
  int rank = 0;
  std::int64_t count = 1;
  // Innermost first. Device code cannot index a std::array.
  std::int64_t sizes[Shape::kMaxRank]{};    // NOLINT(modernize-avoid-c-arrays)
  std::int64_t strides[Shape::kMaxRank]{};  // NOLINT(modernize-avoid-c-arrays)

  /// Axes merge where they can, since each one past the first costs a division.
  void add_outer_axis(std::int64_t size, std::int64_t stride) {
    if (size == 1) return;
    count *= size;
    if (rank > 0 && stride == strides[rank - 1] * sizes[rank - 1]) {
      sizes[rank - 1] *= size;
    } else {
      sizes[rank] = size;
      strides[rank++] = stride;
    }
  }

  __host__ __device__ std::int64_t offset(std::int64_t position) const {
    std::int64_t total = 0;
    int axis = 0;
    for (; axis + 1 < rank; ++axis) {
      const std::int64_t outer = position / sizes[axis];
      total += (position - outer * sizes[axis]) * strides[axis];
      position = outer;
    }
    return total + position * strides[axis];
  }
};

}  // namespace backcheck::gpu::affine
