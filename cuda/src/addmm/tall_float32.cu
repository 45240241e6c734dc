// The tall pass in true float32. With G a tile of out_grad and X the same rows of x:
//
//   x_grad's rows = alpha * G yT   a thread takes 8 columns of a few rows, with yT in shared memory
//   y_grad       += XT G           a thread keeps 8 x 8 sums; spare threads take turns at the rows
//   bias_grad    += G's rows       a thread keeps 4 sums
//
// Larger register tiles with fewer warps are 13% slower.
// The pass runs against the rate of multiply-adds, with the memory traffic hidden behind them.
#include "addmm/tall_tiles.cuh"

namespace backcheck::gpu::affine {
namespace {

__device__ Quad& quad_at(float* address) { return *reinterpret_cast<Quad*>(address); }
__device__ Quad quad_at(const float* address) { return *reinterpret_cast<const Quad*>(address); }

/// A thread's 8 columns of a row that is kWidth wide: 4 in each half, so that a warp's loads are
/// dense.
template <int kWidth>
struct Octet {
  Quad halves[2];

  __device__ static Octet load(const float* first) {
    return {{quad_at(first), quad_at(first + kWidth / 2)}};
  }
  __device__ float operator[](int i) const { return halves[i / 4][i % 4]; }

  __device__ void add_product(float factor, const Octet& other) {
#pragma unroll
    for (int i = 0; i < 8; ++i) halves[i / 4][i % 4] += factor * other[i];
  }
};

/// A thread's place in a grid that is kWidth / 8 across. Lanes that differ in bit 0 share a column
/// and those that differ in bit 1 a row, which halves the cycles of a 16-byte load along either.
template <int kWidth>
struct Place {
  const int column = threadIdx.x / 2 % (kWidth / 8) * 4;
  const int row = threadIdx.x / 2 / (kWidth / 8) * 2 + threadIdx.x % 2;
};

template <class Tile>
__device__ void stage_y_transposed(const TallPass& pass, float* to) {
  const auto* y = static_cast<const float*>(pass.y.data);
  // A warp takes 4 rows by 8 columns: whole sectors from global memory, and all 32 banks.
#pragma unroll 4
  for (int i = threadIdx.x; i < Tile::kK * Tile::kN; i += Tile::kThreads) {
    const int k = i / 8 % Tile::kK;
    const int n = i / 8 / Tile::kK * 8 + i % 8;
    copy_narrow_async<4>(to + n * Tile::kXStride + k, y + k * pass.y.stride + n,
                         k < pass.x_grad.width && n < pass.y.width);
  }
}

template <class Tile>
__device__ void write_x_grad(const TallPass& pass, const float* g, const float* y_transposed,
                             std::int64_t first_row) {
  constexpr int kDown = Tile::kThreads / (Tile::kK / 8);
  constexpr int kRows = Tile::kRows / kDown;
  constexpr int kUnrolled = 16;
  const Place<Tile::kK> place;
  g += place.row * Tile::kGStride;
  y_transposed += place.column;
  Octet<Tile::kK> sums[kRows] = {};
#pragma unroll 1
  for (int first = 0; first < pass.out_grad.width; first += kUnrolled) {
#pragma unroll
    for (int n = 0; n < kUnrolled; n += 4) {
      Quad factors[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i) factors[i] = quad_at(g + i * kDown * Tile::kGStride + n);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto y = Octet<Tile::kK>::load(y_transposed + (n + j) * Tile::kXStride);
#pragma unroll
        for (int i = 0; i < kRows; ++i) sums[i].add_product(factors[i][j], y);
      }
    }
    g += kUnrolled;
    y_transposed += kUnrolled * Tile::kXStride;
  }
  if (pass.x_partials != nullptr) {
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) {
      const Quad& quad = sums[i / 2].halves[i % 2];
      store_x_partials<Tile>(pass, first_row + place.row + i / 2 * kDown,
                             place.column + i % 2 * Tile::kK / 2,
                             {quad[0], quad[1], quad[2], quad[3]});
    }
    return;
  }
  with_store<Tile, 4>(pass.x_grad, pass.rows, first_row + place.row, place.column, [&](auto store) {
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) {
      const Quad& quad = sums[i / 2].halves[i % 2];
      const auto bits = [&](int j) { return __float_as_uint(pass.alpha * quad[j]); };
      store(i / 2 * kDown, i % 2 * Tile::kK / 2, {bits(0), bits(1), bits(2), bits(3)});
    }
  });
}

template <class Tile>
class RowSums {
 public:
  /// The floats of shared memory that `write` needs.
  static constexpr int kScratchSize = Tile::kThreads * (64 + 4);

  __device__ void add_y_grad(const float* g, const float* x) {
    g += group_ * Tile::kGStride + place_.column;
    x += group_ * Tile::kXStride + first_k_;
#pragma unroll 8
    for (int row = 0; row < Tile::kRows; row += kGroups) {
      const auto factors = Octet<Tile::kK>::load(x + row * Tile::kXStride);
      const auto gradients = Octet<Tile::kN>::load(g + row * Tile::kGStride);
#pragma unroll
      for (int i = 0; i < 8; ++i) y_grad_[i].add_product(factors[i], gradients);
    }
  }

  __device__ void add_bias_grad(const float* g) {
    g += threadIdx.x / (Tile::kN / 4) * Tile::kGStride + threadIdx.x % (Tile::kN / 4) * 4;
#pragma unroll
    for (int row = 0; row < Tile::kRows; row += kBiasGroups) {
      const Quad values = quad_at(g + row * Tile::kGStride);
#pragma unroll
      for (int i = 0; i < 4; ++i) bias_grad_[i] += values[i];
    }
  }

  /// Joins the groups. The whole block must call.
  __device__ void write(const TallPass& pass, float* scratch) const {
    constexpr int kSize = Tile::kK * Tile::kN;
    float* const bias = scratch + kGroups * kSize;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int k = first_k_ + i / 4 * Tile::kK / 2 + i % 4;
      float* to = scratch + group_ * kSize + k * Tile::kN + place_.column;
      quad_at(to) = y_grad_[i].halves[0];
      quad_at(to + Tile::kN / 2) = y_grad_[i].halves[1];
    }
    quad_at(bias + threadIdx.x * 4) = bias_grad_;
    __syncthreads();
    join(pass, scratch, kGroups, kSize, 0);
    if (pass.bias_grad != nullptr) join(pass, bias, kBiasGroups, Tile::kN, Tile::kK);
  }

 private:
  static constexpr int kGroups = Tile::kThreads * 64 / (Tile::kK * Tile::kN);
  static constexpr int kBiasGroups = Tile::kThreads * 4 / Tile::kN;
  static_assert(Tile::kRows % kGroups == 0 && Tile::kRows % kBiasGroups == 0);

  __device__ static void join(const TallPass& pass, const float* from, int groups, int size,
                              int first_row) {
#pragma unroll 1
    for (int at = threadIdx.x * 4; at < size; at += Tile::kThreads * 4) {
      Quad total = quad_at(from + at);
      for (int group = 1; group < groups; ++group) {
        const Quad values = quad_at(from + group * size + at);
#pragma unroll
        for (int i = 0; i < 4; ++i) total[i] += values[i];
      }
      quad_at(partials_at<Tile>(pass, first_row + at / Tile::kN) + at % Tile::kN) = total;
    }
  }

  const Place<Tile::kN> place_{};
  const int first_k_ = place_.row % (Tile::kK / 8) * 4;
  const int group_ = place_.row / (Tile::kK / 8);
  Octet<Tile::kN> y_grad_[8] = {};
  Quad bias_grad_ = {};
};

template <class Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocks)
    float32_pass(const __grid_constant__ TallPass whole) {
  const TallPass pass = slab_of<Tile>(whole);
  extern __shared__ uint4 shared_memory[];
  float* const stages = reinterpret_cast<float*>(shared_memory);
  float* const y_transposed = stages + Tile::kStages * Tile::kStageSize;
  const bool has_x_grad = pass.x_grad.data != nullptr;
  if (has_x_grad) stage_y_transposed<Tile>(pass, y_transposed);

  RowSums<Tile> sums;
  const auto on_tile = [&](const float* tile, std::int64_t first_row) {
    if (pass.y_grad != nullptr) sums.add_y_grad(tile, tile + Tile::kXOffset);
    if (pass.bias_grad != nullptr) sums.add_bias_grad(tile);
    if (has_x_grad) write_x_grad<Tile>(pass, tile, y_transposed, first_row);
  };
  TileRing<Tile>(pass, stages).run([] {}, on_tile);
  sums.write(pass, stages);
}

template <class Tile>
int launch_float32_tile(const TallPass& pass, cudaStream_t stream) {
  constexpr int kSize = std::max(Tile::kStages * Tile::kStageSize + Tile::kN * Tile::kXStride,
                                 int{RowSums<Tile>::kScratchSize});
  return launch_resident<Tile>(float32_pass<Tile>, pass, kSize * sizeof(float), stream);
}

}  // namespace

int launch_float32_pass(const TallPass& pass, cudaStream_t stream) {
  return with_padded_widths(pass, [&]<class K, class N>(K, N) {
    constexpr tuning::TallTile kTile = tuning::float32_tile(K::value, N::value);
    return launch_float32_tile<Tiling<float, K::value, N::value, kTile.rows, kTile.stages,
                                      kTile.threads, kTile.blocks_per_multiprocessor>>(pass,
                                                                                       stream);
  });
}

}  // namespace backcheck::gpu::affine
