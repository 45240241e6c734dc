#include "blas/faults.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "common/device_limits.hpp"

namespace backcheck::gpu {

std::int64_t longest_row(const Gemm& gemm) {
  return std::max({gemm.a.row_stride, gemm.b.row_stride, gemm.c.row_stride});
}

BlasFaults BlasFaults::of_current_device() {
  return {current_device_attribute(cudaDevAttrComputeCapabilityMajor),
          std::getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") != nullptr};
}

bool BlasFaults::is_sound(int algorithm, int splits, const Gemm& gemm) const {
  if (algorithm != kHopperAlgorithm) return true;
  const std::int64_t row_bytes = longest_row(gemm) * static_cast<std::int64_t>(size_of(gemm.dtype));
  return capability != 10 && capability != 11 && (splits <= 1 || gemm.k % splits == 0) &&
         row_bytes <= std::numeric_limits<std::int32_t>::max();
}

bool BlasFaults::can_batch(const Gemm& gemm) const {
  return capability != 12 || gemm.batch == 1 ||
         (gemm.a.batch_stride != 0 && gemm.b.batch_stride != 0);
}

cublasComputeType_t BlasFaults::compute_type(DType dtype) const {
  if (dtype == DType::float32) return CUBLAS_COMPUTE_32F_PEDANTIC;
  if (dtype != DType::float64) return CUBLAS_COMPUTE_32F;
  return emulates_float64 ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
}

}  // namespace backcheck::gpu
