#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/tensor_view.hpp>

namespace backcheck::gpu {

inline constexpr int kWarpSize = 32;
inline constexpr int kWideBytes = 16;
inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The least power with 2^power >= n.
constexpr int ceil_log2(std::int64_t n) {
  return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}

/// Blocks for a grid-stride loop.
constexpr unsigned grid_for(std::int64_t items, int items_per_block) {
  return static_cast<unsigned>(
      std::clamp<std::int64_t>(ceil_div(items, items_per_block), 1, 1 << 20));
}

/// Counts and indices are 32-bit on the device; their products, the offsets, are 64-bit.
inline int narrow_count(std::string_view what, std::int64_t count) {
  if (count > std::numeric_limits<std::int32_t>::max()) {
    throw Unsupported(std::string(what) + ": the CUDA kernels take at most 2^31 - 1, got " +
                      std::to_string(count));
  }
  return static_cast<int>(count);
}

inline constexpr std::int64_t kMaxWidth = std::int64_t{1} << 28;

inline int narrow_width(std::int64_t width) {
  if (width > kMaxWidth) {
    throw Unsupported("features: the CUDA kernels take at most 2^28 in a row, got " +
                      std::to_string(width));
  }
  return static_cast<int>(width);
}

/// The largest power of two, up to `most`, that divides all the addresses and byte counts that were
/// joined with `|` into `spacings`.
__host__ __device__ constexpr int common_alignment(std::uintptr_t spacings,
                                                   unsigned most = kWideBytes) {
  const std::uintptr_t bits = spacings | most;
  return static_cast<int>(bits & (~bits + 1));
}

inline bool is_wide_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % kWideBytes == 0;
}

constexpr DType accumulator_type(DType dtype) {
  return dtype == DType::float64 ? dtype : DType::float32;
}

constexpr std::size_t accumulator_size(DType dtype) {
  return std::max<std::size_t>(size_of(dtype), 4);
}

/// The elements in a wide load. 8-byte types load one at a time, which is wide enough.
constexpr int wide_packet(DType dtype) {
  return is_integer(dtype) || dtype == DType::float64
             ? 1
             : kWideBytes / static_cast<int>(size_of(dtype));
}

}  // namespace backcheck::gpu
