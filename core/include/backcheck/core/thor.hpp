// Arguments and shape rules of update_thor_gradient and its gradient. docs/operators.md is the
// contract.
#pragma once

#include <cstdint>
#include <optional>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

/// With s = split_dim, `gradient` has bh = ceil(H / s) by bw = ceil(W / s) blocks, each of
/// h = min(H, s) by w = min(W, s).
struct ThorFactors {
  TensorView matrix_a;  ///< [bh, h, h]
  TensorView gradient;  ///< [H, W]
  TensorView matrix_g;  ///< [bh, bw, w, w] or [bh * bw, w, w]
  std::int64_t split_dim = 128;
};

struct ThorArgs {
  ThorFactors factors;
  MutableTensorView out;  ///< [H, W]
};

struct ThorGradArgs {
  ThorFactors factors;
  TensorView out_grad;
  /// Each is in its input's shape, and is not computed if absent.
  std::optional<MutableTensorView> matrix_a_grad{};
  std::optional<MutableTensorView> gradient_grad{};
  std::optional<MutableTensorView> matrix_g_grad{};
};

/// Checks shapes, types and attributes, and reads no data. Throws InvalidArgument, or Unsupported
/// for a strided view.
void check(const ThorFactors& factors);
void check(const ThorArgs& args);
void check(const ThorGradArgs& args);

}  // namespace backcheck
