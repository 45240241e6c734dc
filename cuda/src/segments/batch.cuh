// What the row reduction hands to its terms.
#pragma once

#include "segments/tiling.hpp"

namespace backcheck::gpu {

/// A staged edge. Padding past the last edge has row -1 and that edge's link, so that loads need
/// no guard.
struct alignas(16) Entry {
  int row;
  int neighbor;
  int edge;
  int note;

  __device__ bool is_padding() const { return row < 0; }
};

struct Batch {
  const Entry* entries;  ///< kBatch of them, in shared memory
  int first;             ///< the first one's place in the block
};

}  // namespace backcheck::gpu
