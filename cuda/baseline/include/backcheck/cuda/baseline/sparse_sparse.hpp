// Products of two sparse matrices in the usual design, to race and to judge: cuSPARSE's SpGEMM with
// explicit transposes, and `operand` as the full product followed by a mask. It trusts the indices.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <cuda_runtime_api.h>

#include <backcheck/core/sparse_matmul.hpp>

namespace backcheck::gpu::baseline {

/// What SpGEMM does in each run.
enum class SpGemmSteps : std::uint8_t {
  all,
  /// With the first algorithm that finishes. It is ready sooner, and the same in every process.
  all_untuned,
  /// Through SpGEMMreuse, which keeps 4 bytes or more for each intermediate product. The first run
  /// writes a result's indices, and later ones rely on them.
  values,
};

/// One call, made ready to run. Making it allocates and waits for the stream: it converts and
/// transposes the patterns, and keeps the fastest of SpGEMM's algorithms that finishes. The memory
/// of the arguments must outlive it, and their patterns must not change; their values may.
///
/// Throws Unsupported, naming the cause, for what cuSPARSE cannot take, and InvalidArgument for a
/// full result with room for another number of entries than the product has.
class SparseSparse {
 public:
  SparseSparse(const SparseSparseArgs& args, cudaStream_t stream,
               SpGemmSteps steps = SpGemmSteps::all);
  SparseSparse(const SparseSparseGradArgs& args, cudaStream_t stream,
               SpGemmSteps steps = SpGemmSteps::all);
  SparseSparse(SparseSparse&&) noexcept;
  SparseSparse& operator=(SparseSparse&&) noexcept;
  ~SparseSparse();

  /// In buffers that are already there. SpGEMM waits for the stream, so this
  /// cannot be captured in a graph.
  void run(cudaStream_t stream);

  /// The device memory that it holds.
  std::size_t bytes() const;
  /// The algorithm of each product, as in "ALG1, ALG3".
  std::string algorithms() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace backcheck::gpu::baseline
