// Binary searches over the rising arrays of a sparse pattern.
#pragma once

#include "common/numeric.cuh"
#include "common/sizes.hpp"

namespace backcheck::gpu {

/// The first position in [low, high) whose key is at least `wanted`, or else `high`.
template <class Wanted>
__device__ int first_at_least(const int* keys, int low, int high, Wanted wanted) {
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (keys[middle] < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// From an entry's position to its row: the last row in [low, high) whose offset is at most that.
template <class Offsets>
__device__ int row_of_entry(const Offsets& offsets, int low, int high, std::int64_t entry) {
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    (offsets[middle] <= entry ? low : high) = middle;
  }
  return low;
}

/// Narrows the range 32 times with each load. The whole warp must call, with the same arguments.
template <class Offsets>
__device__ int row_of_entry_by_warp(const Offsets& offsets, int low, int high, std::int64_t entry) {
  while (high - low > 1) {
    const std::int64_t step = (high - low - 1) / kWarpSize + 1;
    const std::int64_t probe = low + (threadIdx.x % kWarpSize + 1) * step;
    const int passed = __popc(__ballot_sync(kFullWarp, probe < high && offsets[probe] <= entry));
    low += static_cast<int>(passed * step);
    high = static_cast<int>(min(low + step, std::int64_t{high}));
  }
  return low;
}

}  // namespace backcheck::gpu
