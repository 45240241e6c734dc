// Arguments and shape rules of cvm and its gradient. docs/operators.md is the contract.
#pragma once

#include <optional>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

struct CvmArgs {
  TensorView x;  ///< [R, W], with W at least 2
  bool use_cvm = true;
  MutableTensorView out;  ///< [R, W] with `use_cvm`, else [R, W - 2]
};

struct CvmGradArgs {
  TensorView cvm;       ///< [S, 2]; S is R unless there is a `lod`
  TensorView out_grad;  ///< in out's shape
  /// [S + 1], int32 or int64: where each sequence starts. It runs from 0 to R and never falls.
  std::optional<TensorView> lod{};
  bool use_cvm = true;
  MutableTensorView x_grad;  ///< [R, W]
};

/// The shapes of the results. They throw as `check` does.
Shape cvm_out_shape(const TensorView& x, bool use_cvm);
Shape cvm_x_shape(const TensorView& out_grad, bool use_cvm);

/// Checks shapes and types, and reads no data. Throws InvalidArgument, or Unsupported for a strided
/// view.
void check(const CvmArgs& args);
void check(const CvmGradArgs& args);

}  // namespace backcheck
