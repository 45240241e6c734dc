#pragma once

#include <cstdint>

#include "common/async_copy.cuh"
#include "common/sizes.hpp"

namespace backcheck::gpu {

/// Starts to copy `count` units, from `begin` on, of an array of `size` to shared memory, in
/// aligned packets. Returns where in `shared` the first will lie. The whole thread block must call.
template <class Unit>
__device__ int fetch_units(Unit* shared, const Unit* array, std::int64_t size, std::int64_t begin,
                           int count) {
  constexpr int kPacket = kWideBytes / sizeof(Unit);
  const int skew = reinterpret_cast<std::uintptr_t>(array + begin) % kWideBytes / sizeof(Unit);
  const Unit* const from = array + begin - skew;
  const int end = skew + count;

  int wide_begin = 0;
  int wide_end = end;
  // Packets that would reach outside the array go unit by unit.
  if (begin < skew || begin + count + kPacket > size) {
    wide_begin = kPacket;
    wide_end = max(end / kPacket * kPacket, kPacket);
    const int n = threadIdx.x;
    if (n >= skew && n < min(wide_begin, end)) shared[n] = from[n];
    if (wide_end + n < end) shared[wide_end + n] = from[wide_end + n];
  }
  for (int n = wide_begin + threadIdx.x * kPacket; n < wide_end; n += blockDim.x * kPacket) {
    copy_async(shared + n, from + n);
  }
  commit_copies();
  return skew;
}

}  // namespace backcheck::gpu
