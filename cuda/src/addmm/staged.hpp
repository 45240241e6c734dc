// addmm in separate steps, which serves any arguments. Making a plan checks them and carves its
// workspace; with no buffer that gives the workspace's size.
#pragma once

#include "addmm/products.hpp"

namespace backcheck::gpu::affine {

/// Enqueues a whole product.
using RunSeries = std::function<void(const GemmSeries&)>;

struct StagedForward {
  StagedForward(const AddmmArgs& args, Carver& memory);

  /// Broadcasts `input` into `out`, and adds the product to it.
  void run(const RunSeries& run_series, cudaStream_t stream) const;

  TensorView input;
  double beta;
  GemmSeries out;
  DeviceBytes blas_workspace;
};

struct StagedBackward {
  /// Steps in reserve, for a card that the tall pass does not fit, give cuBLAS no workspace.
  StagedBackward(const AddmmGradArgs& args, Carver& memory, bool is_reserve = false);

  /// Computes the gradients whose steps are present.
  void run(const RunSeries& run_series, cudaStream_t stream) const;

  std::optional<AxisSum> input_grad;
  std::optional<GemmSeries> x_grad;
  std::optional<GemmSeries> y_grad;
  DeviceBytes blas_workspace;
};

/// Checks each pointer that the call will use.
void require_pointers(const AddmmArgs& args);
void require_pointers(const AddmmGradArgs& args);

}  // namespace backcheck::gpu::affine
