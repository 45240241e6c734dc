// Arguments and shape rules of addmm and its gradient. docs/operators.md is the contract.
#pragma once

#include <optional>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

/// beta * input + alpha * (x y). A scalar that is 0 switches its term off, NaN or not.
struct AffineProduct {
  TensorView input;  ///< broadcasts to `out`; the backward uses its shape and not its data
  TensorView x;      ///< [..., M, K]
  TensorView y;      ///< [..., K, N]; the leading axes broadcast with x's
  double alpha = 1;
  double beta = 1;
};

struct AddmmArgs {
  AffineProduct product;
  MutableTensorView out;  ///< [..., M, N]
};

struct AddmmGradArgs {
  AffineProduct product;
  TensorView out_grad;
  /// Each is in its input's shape, and is not computed if absent.
  std::optional<MutableTensorView> input_grad{};
  std::optional<MutableTensorView> x_grad{};
  std::optional<MutableTensorView> y_grad{};
};

/// The shape of `out`. Throws as `check` does.
Shape out_shape(const AffineProduct& product);

/// Checks shapes and types, and reads no data. Throws InvalidArgument, or Unsupported for a strided
/// view.
void check(const AddmmArgs& args);
void check(const AddmmGradArgs& args);

}  // namespace backcheck
