// One reduction for each of many items of very unequal lengths. A few lanes take a short item, a
// warp a longer one, and the block a very long one, so the order of a sum depends only on its
// length.
//
// A job has `count()`, `open(item)`, whose result has a `length`, `partial(opened, lane, lanes)`
// and `finish(item, sum)`. Its `Sum` starts as {}, and has `add(other)` and `from_lane_xor(mask)`.
#pragma once

#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::sparse_sparse {

inline constexpr int kTierThreads = 256;
inline constexpr int kTierWarps = kTierThreads / kWarpSize;
/// An item moves up a tier when a lane would take more than this of it.
inline constexpr int kMostPerLane = 16;

template <class Sum>
__device__ Sum join_lanes(Sum sum, int lanes) {
  for (int mask = 1; mask < lanes; mask *= 2) sum.add(sum.from_lane_xor(mask));
  return sum;
}

template <class Job>
__global__ void __launch_bounds__(kTierThreads) reduce_in_tiers(Job job, int lanes_log2) {
  using Sum = typename Job::Sum;
  __shared__ int lengths[kTierThreads];
  __shared__ Sum warp_sums[kTierWarps];
  const int thread = static_cast<int>(threadIdx.x);
  const int lanes = 1 << lanes_log2;
  const int first = static_cast<int>(blockIdx.x) * (kTierThreads >> lanes_log2);
  const int items = min(kTierThreads >> lanes_log2, job.count() - first);
  if (items <= 0) return;

  const int own = thread >> lanes_log2;
  const auto opened = job.open(first + min(own, items - 1));
  const bool is_short = opened.length <= lanes * kMostPerLane;
  const bool is_leader = thread % lanes == 0 && own < items;
  const Sum sum =
      join_lanes(is_short ? job.partial(opened, thread & (lanes - 1), lanes) : Sum{}, lanes);
  if (is_leader && is_short) job.finish(first + own, sum);
  if (is_leader) lengths[own] = is_short ? 0 : opened.length;
  if (__syncthreads_or(!is_short) == 0) return;

  constexpr int kMostForWarp = kWarpSize * kMostPerLane;
  const int lane = thread % kWarpSize;
  for (int item = thread / kWarpSize; item < items; item += kTierWarps) {
    if (lengths[item] == 0 || lengths[item] > kMostForWarp) continue;
    const Sum whole = join_lanes(job.partial(job.open(first + item), lane, kWarpSize), kWarpSize);
    if (lane == 0) job.finish(first + item, whole);
  }
  for (int item = 0; item < items; ++item) {
    if (lengths[item] <= kMostForWarp) continue;
    Sum whole = join_lanes(job.partial(job.open(first + item), thread, kTierThreads), kWarpSize);
    if (lane == 0) warp_sums[thread / kWarpSize] = whole;
    __syncthreads();
    if (thread == 0) {
      for (int warp = 1; warp < kTierWarps; ++warp) whole.add(warp_sums[warp]);
      job.finish(first + item, whole);
    }
    __syncthreads();
  }
}

/// `most_items` is at least the job's count.
template <class Job>
void launch_in_tiers(const Job& job, int most_items, int lanes_log2, cudaStream_t stream) {
  if (most_items == 0) return;
  const auto blocks = static_cast<unsigned>(ceil_div(most_items, kTierThreads >> lanes_log2));
  reduce_in_tiers<<<blocks, kTierThreads, 0, stream>>>(job, lanes_log2);
  check_launch("reduce_in_tiers");
}

}  // namespace backcheck::gpu::sparse_sparse
