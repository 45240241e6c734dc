// Broadcasting `input` to `out`, and its adjoint. A scale of 0 gives zeros and reads nothing.
#pragma once

#include <backcheck/core/tensor_view.hpp>

#include "addmm/walk.hpp"
#include "common/carver.hpp"

namespace backcheck::gpu::affine {

/// to = scale * from, repeated along the axes that `from` lacks.
void spread(const TensorView& from, const MutableTensorView& to, double scale, cudaStream_t stream);

/// The axes of a tensor that a sum keeps, and those that it runs along.
struct SumAxes {
  Walk kept;
  Walk summed;

  SumAxes(const Shape& from, const Shape& to);

  bool keeps_innermost() const { return kept.rank > 0 && kept.strides[0] == 1; }
};

/// How the threads of a sum are laid out, for loads of `packet` elements.
struct SumGrid {
  int packet;
  int summed_lanes;  ///< threads of a block that share a result
  std::int64_t blocks;

  SumGrid(const SumAxes& axes, int widest_packet);
};

/// Writes [splits, kept] sums, scaled, to `to`, whose type is `from`'s or any 16-bit one or
/// float32.
void launch_sum(const SumAxes& axes, int splits, const TensorView& from,
                const MutableTensorView& to, double scale, cudaStream_t stream);

/// to = scale * from, summed along the axes that `to` lacks, in an order fixed by the shapes and
/// the alignment. `from` has `to`'s type or its accumulator's.
class AxisSum {
 public:
  AxisSum(const TensorView& from, const MutableTensorView& to, double scale, Carver& memory);

  void run(cudaStream_t stream) const;

 private:
  TensorView from_;
  MutableTensorView to_;
  double scale_;
  int splits_ = 1;
  void* partials_ = nullptr;
};

}  // namespace backcheck::gpu::affine
