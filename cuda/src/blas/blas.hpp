// The one way to cuBLAS. Every product of ours passes here, and is kept off the library's faults.
#pragma once

#include <backcheck/cuda/blas_context.hpp>

#include "blas/gemm.hpp"
#include "blas/state.hpp"
#include "common/carver.hpp"

namespace backcheck::gpu {

/// A context that is bound, for one call, to a stream and to workspace, so that cuBLAS does not
/// allocate.
class Blas {
 public:
  static DeviceBytes carve(Carver& memory, std::size_t bytes) {
    return {memory.take<std::byte>(bytes), bytes};
  }

  /// Workspace for any split of the sum that could gain.
  static std::size_t bytes_for(const Gemm& gemm);

  Blas(BlasContext& context, DeviceBytes workspace, cudaStream_t stream);

  static BlasState& state_of(BlasContext& context) { return *context.state_; }

  cudaStream_t stream() const { return stream_; }

  void multiply(const Gemm& gemm) const;

  /// False, with nothing written, if cuBLASLt has no sound algorithm for it.
  bool try_multiply(const Gemm& gemm, const Fusion& fusion) const {
    return try_multiply(gemm, fusion, workspace_);
  }

  /// Whether a 16-bit product's own kernel would do this fusion. cuBLASLt takes any fusion, but may
  /// add a kernel for it, which costs a pass and rounds a 16-bit result twice.
  bool fuses_in_kernel(const Gemm& gemm, const Fusion& fusion) const;

 private:
  LtChoice choice_for(const Gemm& gemm, const Fusion& fusion, std::size_t workspace_bytes) const;
  bool try_multiply(const Gemm& gemm, const Fusion& fusion, DeviceBytes workspace) const;
  bool try_in_parts(const Gemm& gemm, int parts) const;
  void multiply_batch(const Gemm& gemm) const;
  /// cuBLAS picks the algorithm, unseen.
  void multiply_uninspected(const Gemm& gemm, cublasComputeType_t compute_type) const;
  cublasLtHandle_t lt_handle() const { return reinterpret_cast<cublasLtHandle_t>(handle_); }

  cublasHandle_t handle_;
  BlasState& state_;
  DeviceBytes workspace_;
  cudaStream_t stream_;
};

}  // namespace backcheck::gpu
