// How the features of x and y broadcast, as maps between flat positions.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/message_passing.hpp>

namespace backcheck::gpu {

/// Takes a flat position apart along `sizes`, innermost first, and weighs it by `strides`.
struct IndexMap {
  int rank = 0;
  int sizes[Shape::kMaxRank]{};    // NOLINT(modernize-avoid-c-arrays): read on the device
  int strides[Shape::kMaxRank]{};  // NOLINT(modernize-avoid-c-arrays)

  __host__ __device__ int operator()(int position) const {
    int offset = 0;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      offset += position % sizes[axis] * strides[axis];
      position /= sizes[axis];
    }
    return rank == 0 ? 0 : offset + position * strides[rank - 1];
  }
};

/// One operand's part in the broadcast. Its column c reaches the features
/// `first_feature(c) + stretch_offset(j)`, for j below `stretch`.
struct OperandMap {
  int width = 1;
  int stretch = 1;
  IndexMap column;  ///< of a feature
  IndexMap first_feature;
  IndexMap stretch_offset;
};

/// Axes of size 1 are dropped, and neighbours that broadcast alike are merged.
struct Features {
  int width = 1;
  OperandMap x;
  OperandMap y;  ///< as x, for `copy`

  /// For messages with at least one feature.
  static Features of(const Messages& messages);

  int rank() const { return x.column.rank; }
  int innermost() const { return rank() == 0 ? 1 : x.column.sizes[0]; }
  bool stretches_innermost(const OperandMap& operand) const {
    return rank() > 0 && operand.column.strides[0] == 0;
  }
};

}  // namespace backcheck::gpu
