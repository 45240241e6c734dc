// Products of sparse and dense matrices in the usual design: cuSPARSE's SpMM and SDDMM, and
// explicit transposes. All views are of device memory.
#pragma once

#include <memory>
#include <string>

#include <backcheck/core/sparse_matmul.hpp>
#include <backcheck/cuda/sparse.hpp>

namespace backcheck::gpu::baseline {

struct SparseDenseOptions {
  /// Allows a transposed copy of the sparse operand, values included, that is made only once.
  bool caches_transpose = false;
  /// Times every algorithm and layout that applies, and keeps the fastest; this writes the outputs.
  /// Otherwise a fixed one is taken.
  bool takes_fastest = false;
};

/// One call, prepared for the arguments' addresses and pattern, in either format. Making it
/// validates the pattern, allocates and waits for `stream`. It throws InvalidArgument, DeviceError,
/// or Unsupported for what cuSPARSE cannot take. The dense operands may change between runs, and
/// without `caches_transpose` the sparse values too. Results may differ from run to run.
class SparseDenseProduct {
 public:
  SparseDenseProduct(const SparseDenseArgs& args, SparseDenseOptions options, cudaStream_t stream);
  SparseDenseProduct(const SparseDenseGradArgs& args, SparseDenseOptions options,
                     cudaStream_t stream);
  SparseDenseProduct(const MaskedMatmulArgs& args, SparseDenseOptions options, cudaStream_t stream);
  SparseDenseProduct(const MaskedMatmulGradArgs& args, SparseDenseOptions options,
                     cudaStream_t stream);
  SparseDenseProduct(SparseDenseProduct&&) noexcept;
  SparseDenseProduct& operator=(SparseDenseProduct&&) noexcept;
  ~SparseDenseProduct();

  /// Only enqueues work.
  void run(cudaStream_t stream);

  /// As in "SDDMM + SpMM (CSR_ALG2, cached)".
  std::string choice() const;
  /// The device memory that it holds.
  std::size_t bytes() const;

 private:
  struct Steps;

  std::unique_ptr<Steps> steps_;
};

}  // namespace backcheck::gpu::baseline
