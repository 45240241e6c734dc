// Tuning of addmm, as plain data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace backcheck::gpu::affine::tuning {

/// From this much of out_grad on, its column sums count as long.
inline constexpr std::int64_t kLongSumElements = 1 << 18;
inline constexpr std::int64_t kLongSumRows = 512;
/// Long sums run beside products that take this long each. A shorter call is bound by the host, and
/// a side stream costs that four more calls of the driver.
inline constexpr double kLeastHidingSeconds = 40e-6;
/// The rows that a block of those sums takes, unless that would give more than so many chunks.
inline constexpr std::int64_t kChunkRows = 128;
inline constexpr std::int64_t kMaxChunks = 512;

/// A sum over a batch is kept in as many copies as fit here, so that one launch takes many members.
inline constexpr std::int64_t kBatchSumBytes = 16 << 20;

/// In the time of one launch of a small GEMM, the kernel for small members adds this many terms in
/// all, and this many in one thread.
inline constexpr double kTermsPerLaunch = 2 << 20;
inline constexpr double kChainPerLaunch = 48;

inline constexpr int kSumThreads = 512;
/// Loads that a thread of a sum has in flight.
inline constexpr int kSumLoads = 4;
/// Long sums are split until there are about this many blocks.
inline constexpr int kSumBlocks = 512;

/// What decides on padding: an H100's operations and bytes a second for 16-bit products whose rows
/// are whole packets, for those whose rows are not, and for rows of an odd length; and a copy's
/// launch.
inline constexpr double kGemmRate = 650e12;
inline constexpr double kUnalignedGemmRate = 300e12;
inline constexpr double kOddGemmRate = 120e12;
inline constexpr double kMemoryRate = 2.6e12;
inline constexpr double kUnalignedMemoryRate = 1.3e12;
inline constexpr double kCopySeconds = 6e-6;
/// The same card's operations a second without tensor cores.
inline constexpr double kFloat32GemmRate = 50e12;

/// A slab of the tall pass has K and N up to this.
inline constexpr int kMaxTallWidth = 128;
/// Up to this padded K * N a tile is quick in any type, and cuBLAS's tiles are mostly padding.
inline constexpr int kSmallTallArea = 64 * 64;

/// The rows from which the tall pass pays, by the gradients that it would give.
struct TallRows {
  std::int64_t all;
  std::int64_t bias_and_one;
  std::int64_t x_and_y;
  std::int64_t y_alone;
};
inline constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

constexpr TallRows tensor_core_rows(std::int64_t k, std::int64_t n, bool is_small) {
  // cuBLAS has kernels for vectors, and odd widths load through registers.
  if (k == 1 || n == 1 || (!is_small && (k % 2 != 0 || n % 2 != 0))) {
    return {1, kNever, kNever, kNever};
  }
  if (!is_small) return {1, 512, 1 << 16, kNever};
  return {1, 512, 512, k % 8 == 0 && n % 8 == 0 ? kNever : 2048};
}

constexpr TallRows float32_rows(std::int64_t k, std::int64_t n, bool is_small) {
  if (k == 1 || n == 1) return {kNever, kNever, kNever, kNever};
  if (is_small) return {16, 512, 512, 2048};
  // Large tiles are bound by arithmetic, which one pass does not save.
  return {k % 4 == 0 && n % 4 == 0 ? 2048 : kNever, kNever, kNever, kNever};
}

/// Up to this many terms in a product, padding included, the tall pass's two launches end about as
/// soon as cuBLAS's three or four, and take a third of their time on the host.
inline constexpr double kMostLaunchBoundTerms = 1 << 28;
/// Up to this many, narrower slabs spread the work over more multiprocessors.
inline constexpr double kMostSmallSlabTerms = 1 << 26;
inline constexpr int kSmallSlabWidth = 64;
inline constexpr int kMostSlabs = 256;
inline constexpr std::int64_t kMostXPartialFloats = 12 << 20;

/// Whether slabs pay at any number of rows. They do where memory is the limit, or where cuBLAS's
/// tiles are mostly padding or its rows unaligned.
constexpr bool slabs_pay(std::int64_t k, std::int64_t n, bool has_tensor_cores) {
  const bool is_unaligned = (k | n) % 8 != 0;
  if (n > kMaxTallWidth) return k <= 32 || (k <= 64 && (is_unaligned || !has_tensor_cores));
  if (!has_tensor_cores) return n <= 64;
  return k <= 256 || is_unaligned || (n <= 64 && k <= 1024);
}

/// The rows from which the forward's tall pass pays. cuBLAS is slow on rows of odd lengths.
constexpr std::int64_t forward_rows(std::int64_t k, std::int64_t n) {
  return k % 8 == 0 && n % 8 == 0 ? 1 << 16 : 512;
}

/// There is room for the partial sums of the blocks that so many multiprocessors hold.
inline constexpr int kMostMultiprocessors = 160;

/// How a block of the tall pass works, for one padded K and N.
struct TallTile {
  int rows;
  int stages;
  int threads;
  int blocks_per_multiprocessor;
};

constexpr TallTile tensor_core_tile(int k, int n) {
  if (k + n == 256) return {64, 3, 256, 1};
  if (k + n == 64) return {128, 3, 128, 3};
  // With K of 32 this takes 135 KB, so a card with 99 KB uses cuBLAS. Tiles that fit lose 8 to 15%.
  if (n == 128) return {k == 32 ? 128 : 64, 3, 256, 1};
  if (n == 64 && k <= 64) return {128, 2, 256, 2};
  return {64, 3, 256, 2};
}

constexpr TallTile forward_tile(int depth) {
  if (depth == 128) return {128, 2, 256, 2};
  return depth == 64 ? TallTile{128, 3, 256, 3} : TallTile{128, 4, 256, 4};
}

constexpr TallTile float32_tile(int k, int n) {
  if (k == 128) return {64, 2, 256, 1};
  if (n == 128) return k == 64 ? TallTile{64, 3, 256, 1} : TallTile{128, 2, 256, 1};
  if (k == 64 && n == 64) return {32, 3, 128, 3};
  return {k == 32 ? 128 : 64, 2, 128, 2};
}

}  // namespace backcheck::gpu::affine::tuning
