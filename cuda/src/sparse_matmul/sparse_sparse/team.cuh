// Scans and sorts by a team of threads: a part of a warp, a warp or a block. All of them must call.
#pragma once

#include "common/numeric.cuh"
#include "common/sizes.hpp"

namespace backcheck::gpu::sparse_sparse {

/// Stands for the type of the values where only the pattern is formed.
struct NoValue {};

template <class T>
inline constexpr bool kHasValue = !std::is_same_v<T, NoValue>;

struct Prefix {
  int before;
  int total;
};

__device__ inline int thread() { return static_cast<int>(threadIdx.x); }
__device__ inline int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarpSize); }
__device__ inline unsigned lanes_up_to(int lane) { return kFullWarp >> (kWarpSize - 1 - lane); }
__device__ inline unsigned lanes_below(int lane) { return (1U << lane) - 1; }

template <int kLanes = kWarpSize>
__device__ Prefix scan_lanes(int value) {
  int sum = value;
#pragma unroll
  for (int step = 1; step < kLanes; step *= 2) {
    const int other = __shfl_up_sync(kFullWarp, sum, step, kLanes);
    if (static_cast<int>(threadIdx.x % kLanes) >= step) sum += other;
  }
  return {sum - value, __shfl_sync(kFullWarp, sum, kLanes - 1, kLanes)};
}

/// Widens each warp's scan to one over the block.
__device__ inline Prefix scan_warps(Prefix in_warp) {
  __shared__ int totals[kWarpSize];
  const int warps = static_cast<int>(blockDim.x / kWarpSize);
  if (warps == 1) return in_warp;
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int lane = lane_in_warp();
  if (lane == 0) totals[warp] = in_warp.total;
  __syncthreads();
  const int total = lane < warps ? totals[lane] : 0;
  __syncthreads();
  return {in_warp.before + __reduce_add_sync(kFullWarp, lane < warp ? total : 0),
          __reduce_add_sync(kFullWarp, total)};
}

/// A team of more than a warp is a whole block.
template <int kLanes>
struct Team {
  static constexpr bool kIsBlock = kLanes > kWarpSize;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % kLanes); }

  __device__ static void sync() {
    if constexpr (kIsBlock) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }

  /// Teams that share a warp loop together, for as long as one of them must.
  __device__ static bool must_go_on(bool this_team_must) {
    return kLanes < kWarpSize ? __any_sync(kFullWarp, this_team_must) != 0 : this_team_must;
  }

  __device__ static Prefix scan(int value) {
    if constexpr (kIsBlock) {
      return scan_warps(scan_lanes(value));
    } else {
      return scan_lanes<kLanes>(value);
    }
  }

  /// A bitonic sort, after which the keys rise within each lane and from lane to lane. `room` is
  /// shared memory for all of them.
  template <class Key, int kItems>
  __device__ static void sort(Key (&keys)[kItems], Key* room) {
    sort_in_lane<kItems>(keys);
#pragma unroll 1
    for (int width = 2; width <= kLanes; width *= 2) {
      trade<true>(keys, width - 1, width / 2, room);
#pragma unroll 1
      for (int stride = width / 4; stride > 0; stride /= 2)
        trade<false>(keys, stride, stride, room);
      merge_in_lane<kItems / 2>(keys);
    }
  }

 private:
  template <int kMask, class Key, int kItems>
  __device__ static void order_pairs(Key (&keys)[kItems]) {
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (k > (k ^ kMask)) continue;
      const Key low = min(keys[k], keys[k ^ kMask]);
      keys[k ^ kMask] = max(keys[k], keys[k ^ kMask]);
      keys[k] = low;
    }
  }

  template <int kStride, class Key, int kItems>
  __device__ static void merge_in_lane(Key (&keys)[kItems]) {
    if constexpr (kStride > 0) {
      order_pairs<kStride>(keys);
      merge_in_lane<kStride / 2>(keys);
    }
  }

  template <int kWidth, class Key, int kItems>
  __device__ static void sort_in_lane(Key (&keys)[kItems]) {
    if constexpr (kWidth > 1) {
      sort_in_lane<kWidth / 2>(keys);
      order_pairs<kWidth - 1>(keys);
      merge_in_lane<kWidth / 4>(keys);
    }
  }

  /// With the lane at `mask`; the one that has `upper_bit` keeps the larger keys.
  template <bool kMirrored, class Key, int kItems>
  __device__ static void trade(Key (&keys)[kItems], int mask, int upper_bit, Key* room) {
    Key others[kItems];
    if (kIsBlock && mask >= kWarpSize) {
#pragma unroll
      for (int k = 0; k < kItems; ++k) room[k * kLanes + lane()] = keys[k];
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kItems; ++k) others[k] = room[k * kLanes + (lane() ^ mask)];
      __syncthreads();
    } else {
#pragma unroll
      for (int k = 0; k < kItems; ++k) others[k] = __shfl_xor_sync(kFullWarp, keys[k], mask);
    }
    const bool is_upper = (lane() & upper_bit) != 0;
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      const Key other = others[kMirrored ? kItems - 1 - k : k];
      keys[k] = is_upper ? max(keys[k], other) : min(keys[k], other);
    }
  }
};

}  // namespace backcheck::gpu::sparse_sparse
