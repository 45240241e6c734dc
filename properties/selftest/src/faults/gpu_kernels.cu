#include <algorithm>

#include "faults/gpu_kernels.hpp"

namespace backcheck::selftest {
namespace {

constexpr int kThreads = 256;
constexpr std::size_t kStagingBytes = 1 << 16;

__device__ __align__(16) std::byte staging[kStagingBytes];

int blocks_for(std::int64_t count) {
  constexpr std::int64_t kMostBlocks = 1 << 16;
  return static_cast<int>(
      std::clamp<std::int64_t>((count + kThreads - 1) / kThreads, 1, kMostBlocks));
}

__device__ std::int64_t index_at(const CooProduct& p, std::int64_t i) {
  return p.has_wide_indices ? static_cast<const std::int64_t*>(p.indices)[i]
                            : static_cast<const std::int32_t*>(p.indices)[i];
}

__global__ void scatter(const CooProduct p, bool is_atomic) {
  const std::int64_t step = std::int64_t{gridDim.x} * kThreads;
  for (std::int64_t n = blockIdx.x * kThreads + threadIdx.x; n < p.entries * p.width; n += step) {
    const std::int64_t entry = n / p.width;
    const std::int64_t col = n % p.width;
    const double term = p.values[entry] * p.y[index_at(p, p.entries + entry) * p.width + col];
    double* sum = p.out + index_at(p, entry) * p.width + col;
    if (is_atomic) {
      atomicAdd(sum, term);
    } else {
      *sum += term;
    }
  }
}

__global__ void restage(unsigned char* bytes, std::int64_t count) {
  __shared__ volatile unsigned char tile[kThreads];
  const std::int64_t first = std::int64_t{blockIdx.x} * kThreads;
  const int size = static_cast<int>(min(count - first, std::int64_t{kThreads}));
  const int own = static_cast<int>(threadIdx.x);
  if (own < size) tile[own] = bytes[first + own];
  __syncwarp();  // enough only where the tile is one warp's
  if (own < size) bytes[first + size - 1 - own] = tile[size - 1 - own];
}

__global__ void load_word(const volatile unsigned* word) { [[maybe_unused]] unsigned bits = *word; }

__global__ void idle() {
  constexpr unsigned kNanoseconds = 50'000;
  __nanosleep(kNanoseconds);
}

}  // namespace

void scatter_terms(const CooProduct& product, bool is_atomic, cudaStream_t stream) {
  scatter<<<blocks_for(product.entries * product.width), kThreads, 0, stream>>>(product, is_atomic);
}

void restage_without_a_barrier(std::span<std::byte> bytes, cudaStream_t stream) {
  restage<<<blocks_for(std::ssize(bytes)), kThreads, 0, stream>>>(
      reinterpret_cast<unsigned char*>(bytes.data()), std::ssize(bytes));
}

void load_word_at(const std::byte* byte, cudaStream_t stream) {
  const std::byte* word = byte - reinterpret_cast<std::uintptr_t>(byte) % sizeof(unsigned);
  load_word<<<1, 1, 0, stream>>>(reinterpret_cast<const unsigned*>(word));
}

std::span<std::byte> staging_buffer() {
  void* address = nullptr;
  if (cudaGetSymbolAddress(&address, staging) != cudaSuccess) return {};
  return {static_cast<std::byte*>(address), kStagingBytes};
}

void linger(cudaStream_t stream) { idle<<<1, 1, 0, stream>>>(); }

}  // namespace backcheck::selftest
