// A tile of 16-bit rows that are no whole packets still moves 16 bytes at a time, as one stretch.
// It changes between that layout and the padded one in shared memory. All of a block's threads
// call.
#pragma once

#include "common/async_copy.cuh"
#include "common/sizes.hpp"

namespace backcheck::gpu::affine {

/// Whole packets go by `copy_packet`, and the rest an element at a time.
template <class Tile, class T>
__device__ void copy_flat(T* to, const T* from, int count, auto copy_packet) {
  const int whole = count / Tile::kPad * Tile::kPad;
#pragma unroll 1
  for (int i = threadIdx.x * Tile::kPad; i < whole; i += Tile::kThreads * Tile::kPad) {
    copy_packet(to + i, from + i);
  }
  if (const int last = whole + threadIdx.x; last < count) to[last] = from[last];
}

template <class Tile, class T>
__device__ void stage_flat(T* to, const T* from, int count) {
  copy_flat<Tile>(to, from, count, [](T* place, const T* packet) { copy_async(place, packet); });
}

/// In place. What lies past `rows` or `width` becomes 0. A barrier must follow.
template <class Tile, int kColumns>
__device__ void unflatten(void* tile, int width, int rows) {
  constexpr int kAcross = kColumns / 2;
  constexpr int kDown = Tile::kThreads / kAcross;
  const int row = threadIdx.x / kAcross;
  const int column = threadIdx.x % kAcross * 2;
  const auto* from = static_cast<const std::uint16_t*>(tile) + row * width + column;
  const unsigned inside = column + 1 < width ? ~0U : column < width ? 0xffffU : 0;
  unsigned pairs[Tile::kRows / kDown];
#pragma unroll
  for (int down = 0; down < Tile::kRows; down += kDown) {
    const unsigned pair = __byte_perm(from[down * width], from[down * width + 1], 0x5410);
    pairs[down / kDown] = row + down < rows ? pair & inside : 0;
  }
  __syncthreads();
  constexpr int kStride = (kColumns + Tile::kPad) / 2;
  unsigned* const to = static_cast<unsigned*>(tile) + row * kStride + column / 2;
#pragma unroll
  for (int down = 0; down < Tile::kRows; down += kDown) to[down * kStride] = pairs[down / kDown];
}

template <class Tile, class T>
__device__ void write_flat(T* to, const T* from, int count) {
  copy_flat<Tile>(to, from, count, [](T* place, const T* packet) {
    *reinterpret_cast<uint4*>(place) = *reinterpret_cast<const uint4*>(packet);
  });
}

/// For a target whose rows are apart, or that is not aligned.
template <class Tile, class Unit, class T>
__device__ void write_rows(T* to, int stride, const T* from, int width, int rows) {
  constexpr int kAcross = Tile::kK * sizeof(T) / sizeof(Unit);
  const int column = threadIdx.x % kAcross * (sizeof(Unit) / sizeof(T));
  if (column >= width) return;
#pragma unroll 8
  for (int down = 0; down < Tile::kRows; down += Tile::kThreads / kAcross) {
    const int row = down + threadIdx.x / kAcross;
    const Unit value = *reinterpret_cast<const Unit*>(from + row * width + column);
    if (row < rows) *reinterpret_cast<Unit*>(to + row * stride + column) = value;
  }
}

}  // namespace backcheck::gpu::affine
