// Where the two counts at the start of each target row come from. The whole thread block calls
// `write`, which puts those of `rows` rows, from row `first` on, in shared memory, and returns how
// many bytes into `shared` they start.
#pragma once

#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "cvm/fetch.cuh"
#include "cvm/tuning.hpp"
#include "segments/checked_indices.cuh"

namespace backcheck::gpu {

template <class T>
struct alignas(2 * sizeof(T)) CountPair {
  T show;
  T click;

  /// An array of pairs in global memory is aligned only to T.
  __device__ static CountPair load(const T* from) { return {from[0], from[1]}; }
};

template <class T>
__device__ CountPair<T> log_counts(const CountPair<T>& counts) {
  const Accumulator<T> log_show = log1p(widen(counts.show));
  return {static_cast<T>(log_show), static_cast<T>(log1p(widen(counts.click)) - log_show)};
}

struct NoCounts {
  __device__ int write(void* /*shared*/, std::int64_t /*first*/, int /*rows*/) const { return 0; }
};

template <class T>
struct LogCounts {
  const T* x;
  std::int64_t width;

  __device__ int write(void* shared, std::int64_t first, int rows) const {
    constexpr int kBatch = 4;  // rows whose loads a thread has in flight
    for (int batch = threadIdx.x; batch < rows; batch += kBatch * blockDim.x) {
      CountPair<T> pairs[kBatch];
#pragma unroll
      for (int n = 0; n < kBatch; ++n) {
        const int row = min(batch + n * static_cast<int>(blockDim.x), rows - 1);
        pairs[n] = CountPair<T>::load(x + (first + row) * width);
      }
#pragma unroll
      for (int n = 0; n < kBatch; ++n) {
        const int row = batch + n * blockDim.x;
        if (row < rows) static_cast<CountPair<T>*>(shared)[row] = log_counts(pairs[n]);
      }
    }
    return 0;
  }
};

/// A pair for each row, as one unit or as two.
template <class Unit>
struct RowCounts {
  const Unit* cvm;
  int units_per_row;
  std::int64_t all_rows;

  __device__ int write(void* shared, std::int64_t first, int rows) const {
    return sizeof(Unit) * fetch_units(static_cast<Unit*>(shared), cvm, all_rows * units_per_row,
                                      first * units_per_row, rows * units_per_row);
  }
};

/// Bits is any type as large as an element.
/// Whatever `lod` holds, every index stays within it, within `cvm` and within the rows.
template <class Bits>
struct SequenceCounts {
  const Bits* cvm;
  CheckedIndices checked_lod;
  std::int64_t sequences;
  /// Among how many sequences the search for a tile's first and last may stop. The surplus ones
  /// have no rows in the tile, and cost less to visit than another round trip.
  int slack = 1;
  int checked_by_block = 0;

  __device__ int write(void* shared, std::int64_t first, int rows) const {
    __shared__ std::int64_t ends[2];
    const int warp = threadIdx.x / kWarpSize;
    if (warp < 2) {
      const auto [low, count] = narrow_as_warp(warp == 0 ? first : first + rows - 1);
      if (threadIdx.x % kWarpSize == 0) ends[warp] = warp == 0 ? low : low + count - 1;
    } else {
      // The other warps would only wait, so they check the block's share of the offsets. Those
      // are about the ones that it needs, so they leave memory once.
      checked_lod.check_steps(std::int64_t{blockIdx.x} * checked_by_block, checked_by_block,
                              threadIdx.x - 2 * kWarpSize, blockDim.x - 2 * kWarpSize);
    }
    __syncthreads();
    const std::int64_t count = ends[1] - ends[0] + 1;
    auto* const pairs = static_cast<CountPair<Bits>*>(shared);
    if (count * tuning::kMaxRowsPerSequence < rows ||
        count > rows * tuning::kMaxSequencesPerRow + 2 * slack) {
      for (int row = threadIdx.x; row < rows; row += blockDim.x) {
        pairs[row] = CountPair<Bits>::load(cvm + 2 * search(first + row, ends[0], count));
      }
      return 0;
    }
    const auto row_in_tile = [&](std::int64_t row) {
      return row <= first ? 0 : row >= first + rows ? rows : static_cast<int>(row - first);
    };
    for (std::int64_t s = ends[0] + threadIdx.x; s <= ends[1]; s += blockDim.x) {
      const auto pair = CountPair<Bits>::load(cvm + 2 * s);
      const int end = row_in_tile(lod(s + 1));
      for (int row = row_in_tile(lod(s)); row < end; ++row) pairs[row] = pair;
    }
    return 0;
  }

  __device__ std::int64_t lod(std::int64_t s) const { return checked_lod.unchecked()[s]; }

  /// The last of `count` sequences, from `low` on, that starts at or before `row`.
  __device__ std::int64_t search(std::int64_t row, std::int64_t low, std::int64_t count) const {
    while (count > 1) {
      const std::int64_t half = count / 2;
      if (lod(low + half) <= row) low += half;
      count -= half;
    }
    return low;
  }

  struct Range {
    std::int64_t low;
    std::int64_t count;
  };

  /// At most `slack` sequences that hold `row`. A probe for each lane takes a fifth of the round
  /// trips of `search`.
  __device__ Range narrow_as_warp(std::int64_t row) const {
    std::int64_t low = 0;
    std::int64_t count = sequences;
    while (count > slack) {
      const std::int64_t step = (count + kWarpSize - 1) / kWarpSize;
      const std::int64_t probe = (threadIdx.x % kWarpSize + 1) * step;
      const int passed = __popc(__ballot_sync(kFullWarp, probe < count && lod(low + probe) <= row));
      low += passed * step;
      count = min(step, count - passed * step);
    }
    return {low, count};
  }
};

}  // namespace backcheck::gpu
