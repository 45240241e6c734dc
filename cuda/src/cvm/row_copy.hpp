// Both directions of the click features are one copy of rows, which may drop the two counts at the
// start of each source row, and may put two new ones at the start of each target row.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include <backcheck/core/cvm.hpp>

#include "segments/index_range.hpp"

namespace backcheck::gpu {

/// Sizes are in units. A unit is a pair of elements if the width and the pointers allow, else one.
struct RowCopy {
  const void* source;
  void* target;
  int unit_bytes;
  std::int64_t rows;
  std::int64_t width;  ///< of the target
  int dropped;         ///< units of counts in a source row
  int inserted;        ///< units of counts in a target row

  int threads;
  int tile;         ///< target units for each thread block
  int lead;         ///< by how much the first tile is short, so that the others start on a line
  int source_room;  ///< bytes of shared memory for a tile's source; its counts follow
  int shared_bytes;

  /// `width`, less the middle of a very wide row, which no tile can see. It fits 32 bits.
  int seen_width;
  /// The rows and columns from a thread's packet to its next.
  int row_step;
  int col_step;
  /// A bit for each of the first 32 units of the target, set for a count. If no counts are
  /// inserted, it is set for the first unit of each row.
  unsigned marks;

  std::int64_t tiles() const { return (lead + rows * width + tile - 1) / tile; }
};

/// For checked arguments whose output is not empty.
RowCopy row_copy(const CvmArgs& args);
RowCopy row_copy(const CvmGradArgs& args);

inline IndexRange lod_range(const TensorView& lod, std::int64_t rows) {
  return {"lod", lod, rows, true};
}

void launch_cvm(const CvmArgs& args, const RowCopy& copy, cudaStream_t stream);
void launch_cvm_grad(const CvmGradArgs& args, const RowCopy& copy, cudaStream_t stream);

}  // namespace backcheck::gpu
