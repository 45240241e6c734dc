// c = alpha * (the parts' partial sums + the few terms that no part took) + beta * c. A thread
// takes an element of c, or with many parts a share of one. The parts are in L2, so latency is the
// limit.
#include "blas/join_parts.hpp"
#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 512;

template <class T>
__device__ float element(const BasicMatrices<const void>& matrix, std::int64_t row,
                         std::int64_t column) {
  const auto* data = static_cast<const T*>(matrix.data);
  return widen(matrix.is_transposed ? data[column * matrix.row_stride + row]
                                    : data[row * matrix.row_stride + column]);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    join_parts_kernel(const __grid_constant__ Gemm gemm, const float* partials, int parts,
                      std::int64_t terms_done, int sharers) {
  __shared__ float shared[kThreads];
  const int across = kThreads / sharers;
  const int share = threadIdx.x / across;
  // The partial sums fit in cuBLAS's workspace, so 32 bits count them.
  const int n = gemm.n;
  const int elements = gemm.m * n;
  const int i = blockIdx.x * across + threadIdx.x % across;
  float total = 0;
  if (i < elements) {
#pragma unroll 8
    for (int part = share; part < parts; part += sharers) total += partials[part * elements + i];
#pragma unroll 4
    for (std::int64_t k = terms_done + share; k < gemm.k; k += sharers) {
      total += element<T>(gemm.a, i / n, k) * element<T>(gemm.b, k, i % n);
    }
  }
  shared[threadIdx.x] = total;
  __syncthreads();
  if (i >= elements || share != 0) return;
  for (int other = 1; other < sharers; ++other) total += shared[threadIdx.x + other * across];
  T& result = static_cast<T*>(gemm.c.data)[i / n * gemm.c.row_stride + i % n];
  const auto beta = static_cast<float>(gemm.beta);
  total *= static_cast<float>(gemm.alpha);
  result = static_cast<T>(beta == 0 ? total : total + beta * widen(result));
}

}  // namespace

void join_parts(const Gemm& gemm, const float* partials, int parts, std::int64_t terms_done,
                cudaStream_t stream) {
  const int sharers = 1 << std::min(ceil_log2(ceil_div(parts, 8)), 4);
  const unsigned blocks = grid_for(gemm.m * gemm.n, kThreads / sharers);
  with_storage_type(gemm.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) == 2) {
      join_parts_kernel<T>
          <<<blocks, kThreads, 0, stream>>>(gemm, partials, parts, terms_done, sharers);
    }
  });
  check_launch("the join of a split sum");
}

}  // namespace backcheck::gpu
