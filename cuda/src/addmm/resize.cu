// A thread writes 16 bytes of the flat target, and reads them through L1, an element at a time. It
// runs against memory.
#include "addmm/padded.hpp"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr int kThreads = 256;
constexpr int kPacket = kWideBytes / sizeof(std::uint16_t);

struct Copies {
  static constexpr int kMost = 3;
  Resize all[kMost];       // NOLINT(modernize-avoid-c-arrays): read on the device
  unsigned blocks[kMost];  // NOLINT(modernize-avoid-c-arrays)
};

__global__ void __launch_bounds__(kThreads) resize_rows(const __grid_constant__ Copies copies) {
  unsigned block = blockIdx.x;
  int which = 0;
  while (block >= copies.blocks[which]) block -= copies.blocks[which++];
  const Resize copy = copies.all[which];
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(copy.to) % kWideBytes == 0;
  const std::int64_t count = copy.to_rows * copy.to_cols;
  auto* const to = static_cast<std::uint16_t*>(copy.to);
  for (auto first = (std::int64_t{block} * kThreads + threadIdx.x) * kPacket; first < count;
       first += std::int64_t{copies.blocks[which]} * kThreads * kPacket) {
    std::int64_t row = first / copy.to_cols;
    std::int64_t col = first - row * copy.to_cols;
    const auto* from = static_cast<const std::uint16_t*>(copy.from) + row * copy.from_cols;
    Values<std::uint16_t, kPacket> packet;
#pragma unroll
    for (int i = 0; i < kPacket; ++i) {
      packet[i] = row < copy.from_rows && col < copy.from_cols ? __ldg(from + col) : 0;
      if (++col < copy.to_cols) continue;
      col = 0;
      ++row;
      from += copy.from_cols;
    }
    if (is_aligned && first + kPacket <= count) {
      *reinterpret_cast<decltype(packet)*>(to + first) = packet;
      continue;
    }
#pragma unroll
    for (int i = 0; i < kPacket; ++i) {
      if (first + i < count) to[first + i] = packet[i];
    }
  }
}

}  // namespace

void resize(std::span<const Resize> copies, cudaStream_t stream) {
  if (copies.empty()) return;
  Copies given{};
  unsigned blocks = 0;
  for (std::size_t i = 0; i < copies.size(); ++i) {
    given.all[i] = copies[i];
    blocks += given.blocks[i] = grid_for(copies[i].to_rows * copies[i].to_cols, kThreads * kPacket);
  }
  resize_rows<<<blocks, kThreads, 0, stream>>>(given);
  check_launch("resize_rows");
}

}  // namespace backcheck::gpu::affine
