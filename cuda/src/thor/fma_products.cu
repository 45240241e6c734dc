// result = (left right) factor, or left right, for each block in float32 and float64.
//
// A thread block owns a slab of a block's rows. `right` and then `factor` pass through a ring of
// layers in shared memory, with no pause between them, and the first product takes the place of
// `left` there. The limit is the rate of fused multiply-adds.
#include "common/device_limits.hpp"
#include "thor/dispatch.hpp"
#include "thor/fma_tiles.cuh"
#include "thor/launchers.hpp"
#include "thor/tuning.hpp"

namespace backcheck::gpu {
namespace {

template <class Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kResident)
    multiply_slabs(const __grid_constant__ BlockProduct product, unsigned slabs) {
  using T = typename Tiles::Element;
  constexpr int kDepth = Tiles::kDepth;
  extern __shared__ uint4 shared[];
  T* const slab = reinterpret_cast<T*>(shared);
  const auto layer = [&](unsigned step) {
    return slab + Tiles::kSlabSize + step % Tiles::kLayers * Tiles::kLayerSize;
  };
  const auto columns = [&](int step) { return slab + step * kDepth * Tiles::kSlabPitch; };

  const BlockGrid& grid = product.grid;
  const auto across = static_cast<unsigned>(grid.across.count);
  const Block block(grid, blockIdx.x / slabs / across, blockIdx.x / slabs % across);
  const int first_row = blockIdx.x % slabs * Tiles::kRows;
  const auto out = Window<T>::of(product.result, block).from(first_row, 0);
  if (out.rows <= 0) return;

  const auto left = Window<const T>::of(product.left, block);
  const bool is_transposed = product.left.is_transposed;
  typename Tiles::SlabFeed slab_feed(
      is_transposed ? left.from(0, first_row) : left.from(first_row, 0), !is_transposed);
  typename Tiles::RingFeed ring_feed(Window<const T>::of(product.right, block),
                                     product.right.is_transposed);
  const int first_steps = (block.extent(product.left.depth()) + kDepth - 1) / kDepth;
  const int steps = first_steps + (product.has_factor() ? (out.cols + kDepth - 1) / kDepth : 0);
  const auto fetch = [&](int step) {
    if (step == first_steps) {
      ring_feed = {Window<const T>::of(product.factor, block), product.factor.is_transposed};
    }
    if (step < first_steps) slab_feed.fetch(columns(step));
    if (step < steps) ring_feed.fetch(layer(step));
    commit_copies();
  };

  Tiles tiles;
#pragma unroll 1
  for (int step = 1 - Tiles::kLayers; step < steps; ++step) {
    if (step == first_steps) tiles.move_to_slab(slab, out.cols);
    wait_for_copies<Tiles::kLayers - 2>();
    __syncthreads();
    fetch(step + Tiles::kLayers - 1);
    if (step < 0) continue;
    tiles.add_product(columns(step < first_steps ? step : step - first_steps), layer(step));
  }
  tiles.store(out);
}

template <class T, tuning::SlabShape kShape>
using TilesOf = FmaTiles<T, kShape.side, kShape.lane_rows, kShape.warps, tuning::kSlabDepth,
                         tuning::kSlabLayers, kShape.resident>;

template <class Tiles>
void launch(const BlockProduct& product, cudaStream_t stream) {
  const BlockGrid& grid = product.grid;
  const auto slabs = static_cast<unsigned>(ceil_div(grid.block(product.result.rows), Tiles::kRows));
  const int all_slabs = narrow_count("slabs of gradient", grid.blocks() * slabs);
  allow_shared_bytes<Tiles::kBytes>(multiply_slabs<Tiles>);
  multiply_slabs<Tiles><<<all_slabs, Tiles::kThreads, Tiles::kBytes, stream>>>(product, slabs);
  check_launch("multiply_slabs");
}

}  // namespace

void multiply_with_fma(const BlockProduct& product, cudaStream_t stream) {
  using Thick = TilesOf<float, tuning::kThickSlab>;
  using Thin = TilesOf<float, tuning::kThinSlab>;
  const BlockGrid& grid = product.grid;
  static_assert(tuning::kNarrowSlab.side == tuning::kNarrowDoubleSlab.side);
  const bool is_small = grid.longer_side() <= tuning::kNarrowSlab.side;
  if (grid.dtype == DType::float64) {
    if (is_small) return launch<TilesOf<double, tuning::kNarrowDoubleSlab>>(product, stream);
    return launch<TilesOf<double, tuning::kDoubleSlab>>(product, stream);
  }
  if (is_small) return launch<TilesOf<float, tuning::kNarrowSlab>>(product, stream);
  if (prefers_thin_slabs(grid.blocks(), grid.block(product.result.rows), Thick::kRows,
                         current_device_attribute(cudaDevAttrMultiProcessorCount))) {
    return launch<Thin>(product, stream);
  }
  launch<Thick>(product, stream);
}

}  // namespace backcheck::gpu
