// Storage types, their accumulators, and the arithmetic that differs between them.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck::gpu {

template <class T>
struct AccumulatorOf {
  using type = std::conditional_t<std::is_same_v<T, double>, double, float>;
};
// Unsigned, so that sums and products wrap.
template <class T>
  requires std::is_integral_v<T>
struct AccumulatorOf<T> {
  using type = std::make_unsigned_t<T>;
};
template <class T>
using Accumulator = typename AccumulatorOf<T>::type;

/// Calls `body(std::type_identity<T>{})` with the storage type of `dtype`.
template <class Body>
void with_storage_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::float64: return body(std::type_identity<double>{});
    case DType::float32: return body(std::type_identity<float>{});
    case DType::float16: return body(std::type_identity<__half>{});
    case DType::bfloat16: return body(std::type_identity<__nv_bfloat16>{});
    case DType::int32: return body(std::type_identity<std::int32_t>{});
    case DType::int64: return body(std::type_identity<std::int64_t>{});
  }
}

template <class Body>
void with_float_type(DType dtype, Body&& body) {
  with_storage_type(dtype, [&]<class T>(std::type_identity<T> type) {
    if constexpr (!std::is_integral_v<T>) body(type);
  });
}

template <class T>
__device__ Accumulator<T> widen(T value) {
  return static_cast<Accumulator<T>>(value);
}

template <class T>
__device__ Accumulator<T> round_to(Accumulator<T> value) {
  return widen(static_cast<T>(value));
}

/// Integers divide toward zero.
template <class Acc>
__device__ Acc divide_by_count(Acc value, int count) {
  if constexpr (std::is_integral_v<Acc>) {
    return static_cast<Acc>(static_cast<std::make_signed_t<Acc>>(value) / count);
  } else {
    return value / static_cast<Acc>(count);
  }
}

/// 1 / count, by Newton's steps. A division has a call for rare operands, which costs registers.
template <class Acc>
__device__ Acc reciprocal(int count) {
  float first;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(first) : "f"(static_cast<float>(count)));
  Acc estimate = first;
#pragma unroll
  for (int step = 0; step < (sizeof(Acc) == 8 ? 3 : 1); ++step) {
    estimate = fma(estimate, fma(-static_cast<Acc>(count), estimate, Acc{1}), estimate);
  }
  return estimate;
}

/// An index array of either width. The width is a uniform branch, not an instantiation.
class IndexArray {
 public:
  explicit IndexArray(const TensorView& view)
      : data_(view.data), is_wide_(view.dtype == DType::int64) {}

  __device__ std::int64_t operator[](std::int64_t i) const {
    return is_wide_ ? static_cast<const std::int64_t*>(data_)[i]
                    : static_cast<const std::int32_t*>(data_)[i];
  }

  /// Calls `use` with a pointer of the true type to element `first`.
  template <class Use>
  __device__ void from(std::int64_t first, Use use) const {
    is_wide_ ? use(static_cast<const std::int64_t*>(data_) + first)
             : use(static_cast<const std::int32_t*>(data_) + first);
  }

 private:
  const void* data_;
  bool is_wide_;
};

__device__ inline std::int64_t thread_in_grid() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline std::int64_t threads_in_grid() { return std::int64_t{gridDim.x} * blockDim.x; }

inline constexpr unsigned kFullWarp = 0xffffffffU;

/// The sum over each aligned set of 2^lanes_log2 lanes, in all of them. The whole warp must call.
template <class Acc>
__device__ Acc sum_over_lanes(Acc value, int lanes_log2) {
#pragma unroll
  for (int step = 0; step < 5; ++step) {
    if (step < lanes_log2) {
      value += __shfl_xor_sync(kFullWarp, value, 1 << step);
    }
  }
  return value;
}

/// As `sum_over_lanes`, for several sums at once.
template <class Acc, int kCount>
__device__ void sum_each_over_lanes(Acc (&sums)[kCount], int lanes_log2) {
#pragma unroll 1
  for (int step = 1 << lanes_log2 >> 1; step > 0; step >>= 1) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] += __shfl_xor_sync(kFullWarp, sums[i], step);
  }
}

}  // namespace backcheck::gpu
