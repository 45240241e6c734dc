// Products on cuBLASLt, which can fuse more than cuBLAS and lets its algorithms be inspected.
#pragma once

#include <optional>

#include "common/blas.hpp"
#include "common/blas_state.hpp"

namespace backcheck::gpu::affine {

/// What a product does on the way. At most one is set.
struct Fusion {
  /// Stands for c in beta * c. A row stride of 0 repeats one row.
  std::optional<BasicMatrices<const void>> addend{};
  /// [n], added to each row of c with no scale.
  const void* bias = nullptr;
  /// [n], the sums of b's columns with no scale.
  void* column_sums = nullptr;
};

/// Whether this algorithm is free of the faults that NVIDIA lists for cuBLASLt 13.0. One was seen
/// on an H100: wrong sums of 2^20 terms in 129 parts.
bool is_sound(int algorithm, int splits, const Gemm& gemm);

/// Finishes a 16-bit product whose first `terms_done` terms lie in [parts, m, n] partial sums.
void join_parts(const Gemm& gemm, const float* partials, int parts, std::int64_t terms_done,
                cudaStream_t stream);

class BlasLt {
 public:
  BlasLt(BlasContext& context, DeviceBytes workspace, cudaStream_t stream)
      : context_(context),
        blas_(context, workspace, stream),
        workspace_(workspace),
        stream_(stream) {}

  cudaStream_t stream() const { return stream_; }

  /// Whether a 16-bit product's own kernel would do this fusion. cuBLASLt takes any fusion, but may
  /// add a kernel for it, which costs a pass and rounds a 16-bit result twice.
  bool fuses_in_kernel(const Gemm& gemm, const Fusion& fusion) const;

  /// False, with nothing written, if cuBLASLt has no sound algorithm for it.
  bool try_multiply(const Gemm& gemm, const Fusion& fusion) const {
    return try_multiply(gemm, fusion, workspace_);
  }

  /// A plain product. cuBLAS gets those that need no inspection, and those that cuBLASLt does not
  /// take, such as sizes past 32 bits.
  void multiply(const Gemm& gemm) const;

 private:
  LtChoice choice_for(const Gemm& gemm, const Fusion& fusion, std::size_t workspace_bytes) const;
  bool try_multiply(const Gemm& gemm, const Fusion& fusion, DeviceBytes workspace) const;
  bool try_in_parts(const Gemm& gemm, int parts) const;

  BlasContext& context_;
  Blas blas_;
  DeviceBytes workspace_;
  cudaStream_t stream_;
};

}  // namespace backcheck::gpu::affine
