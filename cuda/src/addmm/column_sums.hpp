#pragma once

#include <optional>

#include <backcheck/core/addmm.hpp>

#include "addmm/broadcast.hpp"

namespace backcheck::gpu::affine {

/// Whether the gradient of a bias is worth a stream of its own, beside the products.
bool hides_bias_grad(const AddmmGradArgs& args);

/// The gradient of a bias beside large 16-bit products, in blocks that are short and have many
/// loads in flight, so that a few idle multiprocessors can do much of it.
struct ColumnSums {
  /// Nothing if the shapes or the type do not suit it.
  static std::optional<ColumnSums> plan(const AddmmGradArgs& args, Carver& memory);

  /// `from` must be aligned to 16 bytes.
  void run(cudaStream_t stream) const;

  TensorView from;  ///< [rows, N]
  std::int64_t rows_per_block;
  float* partials;
  AxisSum join;
};

}  // namespace backcheck::gpu::affine
