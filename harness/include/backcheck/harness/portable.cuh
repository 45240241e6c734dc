// Loops that are written once and run on a pool's device, be that a GPU or the host. A file that
// includes this is CUDA where there is a toolkit, and plain C++ elsewhere.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/device_pool.hpp>

#ifdef __CUDACC__
#define PORTABLE __host__ __device__
#else
#define PORTABLE
#endif

namespace backcheck::harness {

#ifdef __CUDACC__
template <class Body>
__global__ void for_each_kernel(std::int64_t count, const Body body) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw DeviceError(std::string("making or judging a case: ") + cudaGetErrorString(status));
}
#endif

/// Calls `body` with each number below `count`, in any order and maybe at once.
template <class Body>
void for_each([[maybe_unused]] const DevicePool& pool, std::int64_t count, const Body& body) {
#ifdef __CUDACC__
  if (pool.device().kind() == DeviceKind::cuda && count > 0) {
    constexpr unsigned kThreads = 256;
    for_each_kernel<<<static_cast<unsigned>((count + kThreads - 1) / kThreads), kThreads, 0,
                      static_cast<cudaStream_t>(pool.device().stream())>>>(count, body);
    return check_cuda(cudaGetLastError());
  }
#endif
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

/// Among how many calls to share `count` items, so that the device is full.
inline std::int64_t lanes_for(const DevicePool& pool, std::int64_t count) {
  return std::min<std::int64_t>(count, pool.device().kind() == DeviceKind::cuda ? 1 << 18 : 1);
}

using Count = unsigned long long;

/// Returns what was there. On the host one thread runs the whole loop.
template <class T>
PORTABLE T atomic_add(T* to, T amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(to, amount);
#else
  const T before = *to;
  *to += amount;
  return before;
#endif
}

template <class T>
PORTABLE void atomic_min(T* to, T value) {
  if (value >= *to) return;
#ifdef __CUDA_ARCH__
  atomicMin(to, value);
#else
  *to = value;
#endif
}

/// The i-th number of a stream, by SplitMix64. Saved recipes depend on it, so it must not change.
PORTABLE inline std::uint64_t random_bits(std::uint64_t stream, std::uint64_t i) {
  std::uint64_t z = stream + (i + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace backcheck::harness
