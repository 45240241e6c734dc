// All of the gradient in one pass, in the 16-bit types. With D for out_grad and X for the gradient,
// each block gives P = D GT and Q = AT D, and from them AT P, XT Q and its term P XT.
//
// A thread block keeps A and the sum of those terms, and walks a stretch of one row of blocks while
// the next block's operands are on their way. Each tensor moves once, where five separate products
// would move 12 of the gradient's size. The limit is memory bandwidth, with shared memory's near
// it.
#include "common/device_limits.hpp"
#include "thor/dispatch.hpp"
#include "thor/launchers.hpp"
#include "thor/tuning.hpp"
#include "thor/warp_patch.cuh"

namespace backcheck::gpu {
namespace {

constexpr int kTiles = 6;
constexpr int kJoinThreads = 256;

template <class T, int kSide, int kResident>
__global__ void __launch_bounds__(2 * kSide, kResident)
    walk_row_of_blocks(const __grid_constant__ FusedGradient call) {
  using Patch = WarpPatch<T, kSide>;
  using Tile = typename Patch::Tile;
  extern __shared__ uint4 shared[];
  const BlockGrid& grid = call.grid;
  const std::int64_t i = blockIdx.x / call.stretches;
  const int stretch = static_cast<int>(blockIdx.x % call.stretches);
  const std::int64_t first = grid.across.count * stretch / call.stretches;
  const std::int64_t end = grid.across.count * (stretch + 1) / call.stretches;

  const Tile a(shared, 0), x(shared, 1);
  const auto fetch = [&](const Tile& tile, const Blocks& operand, std::int64_t j) {
    if (j < end) tile.fetch(Window<const T>::of(operand, Block(grid, i, j)));
  };
  const auto fetch_pair = [&](std::int64_t j) {
    fetch(Tile(shared, 2 + j % 2 * 2), call.out_grad, j);
    fetch(Tile(shared, 3 + j % 2 * 2), call.matrix_g, j);
    commit_copies();
  };
  fetch(a, call.matrix_a, first);
  fetch_pair(first);
  fetch(x, call.gradient, first);
  commit_copies();

  Patch a_grad;
  for (std::int64_t j = first; j < end; ++j) {
    const Block block(grid, i, j);
    // Each of these holds an operand, then P or Q, and then a result on its way out.
    const Tile d(shared, 2 + j % 2 * 2), g(shared, 3 + j % 2 * 2);
    wait_for_copies<1>();
    __syncthreads();
    fetch_pair(j + 1);
    const auto p =
        Patch().template add<false, true>(d, g).clear_outside(block.height, block.width).rounded();
    const auto q =
        Patch().template add<true, false>(a, d).clear_outside(block.height, block.width).rounded();
    __syncthreads();
    p.store(g);
    q.store(d);
    wait_for_copies<1>();
    __syncthreads();

    a_grad.template add<false, true>(g, x);
    const auto x_grad = Patch().template add<true, false>(a, g).rounded();
    const auto g_grad = Patch().template add<true, false>(x, d).rounded();
    __syncthreads();
    fetch(x, call.gradient, j + 1);
    commit_copies();
    x_grad.store(g);
    g_grad.store(d);
    __syncthreads();
    if (call.gradient_grad.data != nullptr) g.write_rows(Window<T>::of(call.gradient_grad, block));
    if (call.matrix_g_grad.data != nullptr) d.write_rows(Window<T>::of(call.matrix_g_grad, block));
  }

  const auto side = static_cast<int>(grid.down.block);
  float* const partial = call.partials + std::int64_t{blockIdx.x} * side * side;
  a_grad.for_each([&](int row, int col, float sum) {
    if (call.matrix_a_grad.data != nullptr && row < side && col < side)
      partial[row * side + col] = sum;
  });
}

template <class T>
__global__ void join_stretches(const __grid_constant__ FusedGradient call, std::int64_t area) {
  for (auto n = thread_in_grid(); n < call.grid.down.count * area; n += threads_in_grid()) {
    const float* partials = call.partials + n / area * call.stretches * area + n % area;
    float sum = 0;
#pragma unroll 8
    for (int stretch = 0; stretch < call.stretches; ++stretch) sum += partials[stretch * area];
    static_cast<T*>(call.matrix_a_grad.data)[n] = static_cast<T>(sum);
  }
}

template <class T, tuning::TileShape kShape>
bool try_launch(const FusedGradient& call, cudaStream_t stream) {
  constexpr int kBytes = kTiles * TensorTile<T, kShape.side, kPiece>::kBytes;
  if (kBytes > current_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) return false;
  auto* const kernel = walk_row_of_blocks<T, kShape.side, kShape.resident>;
  allow_shared_bytes(kernel, kBytes);
  const Cut& down = call.grid.down;
  kernel<<<narrow_count("rows of blocks", down.count * call.stretches), 2 * kShape.side, kBytes,
           stream>>>(call);
  check_launch("THOR's fused gradient");
  if (call.matrix_a_grad.data == nullptr) return true;
  const std::int64_t area = down.block * down.block;
  join_stretches<T>
      <<<grid_for(down.count * area, kJoinThreads), kJoinThreads, 0, stream>>>(call, area);
  check_launch("join_stretches");
  return true;
}

template <class T>
bool try_for_side(const FusedGradient& call, cudaStream_t stream) {
  using namespace tuning;
  const int side = fused_tile(call.grid).side;
  if (side == kSmallFusedTile.side) return try_launch<T, kSmallFusedTile>(call, stream);
  if (side == kMediumFusedTile.side) return try_launch<T, kMediumFusedTile>(call, stream);
  return try_launch<T, kLargeFusedTile>(call, stream);
}

}  // namespace

bool try_fused_gradient(const FusedGradient& call, cudaStream_t stream) {
  return call.grid.dtype == DType::float16 ? try_for_side<__half>(call, stream)
                                           : try_for_side<__nv_bfloat16>(call, stream);
}

}  // namespace backcheck::gpu
