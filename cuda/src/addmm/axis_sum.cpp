#include "addmm/broadcast.hpp"
#include "addmm/tuning.hpp"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {

SumAxes::SumAxes(const Shape& from, const Shape& to) {
  std::int64_t stride = 1;
  for (int axis = 0; axis < from.rank(); ++axis) {
    const std::int64_t size = size_from_end(from, axis);
    (size_from_end(to, axis) == size ? kept : summed).add_outer_axis(size, stride);
    stride *= size;
  }
}

SumGrid::SumGrid(const SumAxes& axes, int widest_packet) {
  const bool across = axes.keeps_innermost();
  const Walk& innermost = across ? axes.kept : axes.summed;
  packet = innermost.rank > 0 && innermost.sizes[0] % widest_packet == 0 ? widest_packet : 1;
  const std::int64_t results = axes.kept.count / (across ? packet : 1);
  const std::int64_t terms = axes.summed.count / (across ? 1 : packet);
  // Neighbouring results need enough lanes for their loads to fill cache lines.
  const int coalesced = across ? std::min(ceil_log2(results), packet > 1 ? 4 : 5) : 0;
  summed_lanes = 1 << std::min(ceil_log2(ceil_div(terms, tuning::kSumLoads)),
                               ceil_log2(tuning::kSumThreads) - coalesced);
  blocks = ceil_div(results, tuning::kSumThreads / summed_lanes);
}

AxisSum::AxisSum(const TensorView& from, const MutableTensorView& to, double scale, Carver& memory)
    : from_(from), to_(to), scale_(from.shape.elements() == 0 ? 0 : scale) {
  if (scale_ == 0) return;
  const SumAxes axes(from.shape, to.shape);
  const SumGrid grid(axes, wide_packet(from.dtype));
  const std::int64_t terms = axes.summed.count / (axes.keeps_innermost() ? 1 : grid.packet);
  const std::int64_t rounds = ceil_div(terms, std::int64_t{grid.summed_lanes} * tuning::kSumLoads);
  // A second launch costs about as much as this many rounds of loads.
  if (rounds <= 4) return;
  splits_ = static_cast<int>(std::clamp<std::int64_t>(tuning::kSumBlocks / grid.blocks, 1, rounds));
  if (splits_ > 1) {
    partials_ = memory.take<std::byte>(splits_ * axes.kept.count * accumulator_size(from.dtype));
  }
}

void AxisSum::run(cudaStream_t stream) const {
  if (scale_ == 0) return clear(to_, stream);
  const SumAxes axes(from_.shape, to_.shape);
  if (axes.summed.count == 1 && from_.dtype == to_.dtype) {
    return spread(from_, {to_.data, to_.dtype, from_.shape}, scale_, stream);
  }
  if (splits_ == 1) return launch_sum(axes, 1, from_, to_, scale_, stream);
  const MutableTensorView partials{
      partials_, accumulator_type(from_.dtype), {splits_, axes.kept.count}};
  launch_sum(axes, splits_, from_, partials, 1, stream);
  launch_sum({partials.shape, {axes.kept.count}}, 1, partials, to_, scale_, stream);
}

}  // namespace backcheck::gpu::affine
