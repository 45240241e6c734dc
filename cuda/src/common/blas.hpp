// Row-major products on cuBLAS, summed in the contract's accumulator.
#pragma once

#include <cublas_v2.h>

#include <backcheck/core/dtype.hpp>
#include <backcheck/cuda/blas_context.hpp>

#include "common/carver.hpp"

namespace backcheck::gpu {

/// A batch of row-major matrices. Strides are in elements.
template <class Void>
struct BasicMatrices {
  Void* data;
  std::int64_t row_stride;
  std::int64_t batch_stride = 0;
  bool is_transposed = false;  ///< for an operand: the product takes its transpose
};

/// c = alpha * a b + beta * c, where c is [m, n] and the sum has k terms. No size is 0.
struct Gemm {
  DType dtype;  ///< of a and b
  std::int64_t m, n, k;
  BasicMatrices<const void> a, b;
  BasicMatrices<void> c;
  std::int64_t batch = 1;
  double alpha = 1;
  double beta = 0;
  bool c_is_accumulator = false;  ///< c is float32 beside 16-bit operands
};

cudaDataType_t library_type(DType dtype);
void check_status(cublasStatus_t status, const char* action);

/// A context that is bound, for one call, to a stream and to workspace, so that cuBLAS does not
/// allocate.
class Blas {
 public:
  static DeviceBytes carve(Carver& memory, std::size_t bytes) {
    return {memory.take<std::byte>(bytes), bytes};
  }

  Blas(BlasContext& context, DeviceBytes workspace, cudaStream_t stream);

  static BlasState& state_of(BlasContext& context) { return *context.state_; }

  void multiply(const Gemm& gemm) const;

  /// cuBLASLt takes this handle too.
  cublasHandle_t handle() const { return handle_; }

 private:
  cublasHandle_t handle_;
};

}  // namespace backcheck::gpu
