// The faults of cuBLAS that could reach our products, by their numbers in NVIDIA's release notes.
#pragma once

#include <cublas_v2.h>

#include "blas/gemm.hpp"

namespace backcheck::gpu {

/// Families of 16-bit kernels. On Hopper the first is the faster, but for the longest sums.
inline constexpr int kHopperAlgorithm = 66;
inline constexpr int kAmpereAlgorithm = 21;

/// In elements.
std::int64_t longest_row(const Gemm& gemm);

struct BlasFaults {
  int capability = 0;  ///< the major part of the device's compute capability
  /// Whether the environment tells cuBLAS to emulate float64 in fixed point.
  bool emulates_float64 = false;

  static BlasFaults of_current_device();

  /// Algorithm 66 can be wrong if `splits` does not divide k (6580689), if a row passes 2 GiB, and
  /// on capability 10 and 11 beside any other kernel (5807900).
  bool is_sound(int algorithm, int splits, const Gemm& gemm) const;

  /// On capability 12 a batch that shares an operand reads out of bounds (6040940).
  bool can_batch(const Gemm& gemm) const;

  /// A pedantic type is the only one that NVIDIA_TF32_OVERRIDE and CUBLAS_EMULATE_* leave alone.
  /// It costs float32 nothing, but float64 up to a third of its speed, which gets it only at need.
  cublasComputeType_t compute_type(DType dtype) const;
};

}  // namespace backcheck::gpu
