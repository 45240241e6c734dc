// From each lane's parts of a chunk's dots to the entries' results.
#pragma once

#include "walk/chunk.cuh"

namespace backcheck::gpu {

/// Each exchange halves the entries that a lane holds: 7 shuffles instead of 24.
template <class Acc>
__device__ Acc dot_of_own_entry(const WalkShape& shape, Acc (&dots)[kOctet]) {
#pragma unroll
  for (int half = kOctet / 2; half > 0; half /= 2) {
    const bool keeps_high = (in_octet() & half) != 0;
#pragma unroll
    for (int i = 0; i < kOctet / 2; ++i) {
      if (i >= half) continue;
      const Acc low = dots[i];
      const Acc high = dots[i + half];
      dots[i] =
          (keeps_high ? high : low) + __shfl_xor_sync(kFullWarp, keeps_high ? low : high, half);
    }
  }
  Acc dot = dots[0];
  if (shape.slices_log2 > 0) dot += __shfl_xor_sync(kFullWarp, dot, kOctet);
  if (shape.slices_log2 > 1) dot += __shfl_xor_sync(kFullWarp, dot, 2 * kOctet);
  return dot;
}

/// The whole warp must call, for one tile after another.
template <class T, class Acc>
__device__ void write_dots(const Walk& walk, int tile, const Chunk& chunk, Acc (&dots)[kOctet]) {
  Acc dot = dot_of_own_entry(walk.shape, dots);
  if (!chunk.has_entry() || in_group(walk.shape) >= kOctet) return;
  if (walk.shape.tiles > 1) {
    Acc* partial = static_cast<Acc*>(walk.partial_dots) + chunk.position;
    if (tile > 0) dot += *partial;
    if (tile + 1 < walk.shape.tiles) {
      *partial = dot;
      return;
    }
  }
  if (const std::int32_t* counts = walk.product.neighbor_counts) {
    dot *= reciprocal<Acc>(__ldg(counts + chunk.neighbor));
  }
  static_cast<T*>(walk.product.dots)[chunk.stored_at] = static_cast<T>(dot);
}

}  // namespace backcheck::gpu
