// The tall pass for the 16-bit types. With G a tile of out_grad and X the same rows of x:
//
//   x_grad's rows = alpha * G yT      a warp takes 32 columns, with that part of y in registers
//   y_grad       += XT G              the warps share the [K, N] sums, and keep them in registers
//   bias_grad    += (row of ones) G   one more product on the fragments of G already loaded
//
// Each byte of out_grad, x and x_grad moves once, and the pass runs against memory bandwidth.
#pragma once

#include "addmm/tall_tiles.cuh"
#include "common/tensor_core.cuh"

namespace backcheck::gpu::affine {

/// Elements of shared memory: the stages, where y lies at first, and then a tile of x_grad if that
/// is collected.
template <class Tile>
inline constexpr int kStagedSize =
    Tile::kStageSize + std::max((Tile::kStages - 1) * Tile::kStageSize, Tile::kK* Tile::kGStride);

/// Narrow stores of a lane's own results would each touch every sector of 8 rows, so the block
/// first collects them in shared memory.
__host__ __device__ inline bool collects_x_grad(const TallPass& pass) {
  const TallMatrix<void>& to = pass.x_grad;
  return to.data != nullptr && pass.x_partials == nullptr && (to.is_flat || to.unit <= 4);
}

template <class Tile>
__device__ void write_collected(const TallPass& pass, const typename Tile::T* tile,
                                std::int64_t first_row) {
  if (Tile::kLeastUnit == kWideBytes || !collects_x_grad(pass)) return;
  const auto& [data, width, unit, stride, is_flat] = pass.x_grad;
  auto* const to = static_cast<typename Tile::T*>(data) + first_row * stride;
  const int rows = rows_in_tile<Tile>(pass, first_row);
  __syncthreads();
  if (is_flat || Tile::kLeastUnit > 4) return write_flat<Tile>(to, tile, rows * width);
  if (unit == 4) return write_rows<Tile, unsigned>(to, stride, tile, width, rows);
  write_rows<Tile, std::uint16_t>(to, stride, tile, width, rows);
}

template <class Tile>
class XGradFragments {
 public:
  using T = typename Tile::T;

  /// Takes y's rows in such an order that a lane's results are 8 neighbours, for one wide store.
  __device__ void load(const T* y) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int row = first_column_ + lane_ % 8 / 2 * 8 + 2 * j + lane_ % 2;
#pragma unroll
      for (int n = 0; n < Tile::kN; n += 32) {
        load_matrices<false>(y_[j][n / 32], y + row * Tile::kGStride + n + lane_ / 8 * 8);
      }
    }
  }

  __device__ void load_bias(const TallPass& pass) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int column = first_column_ + lane_ % 4 * 8 + i;
      const bool exists = pass.bias != nullptr && column < pass.x_grad.width;
      bias_[i] = exists ? pass.beta * widen(static_cast<const T*>(pass.bias)[column]) : 0;
    }
  }

  __device__ void write(const TallPass& pass, const T* g, std::int64_t first_row,
                        T* collected) const {
    if (first_column_ >= pass.x_grad.width) return;
#pragma unroll 1
    for (int row = warp_ / kWarpsAcross * 16; row < Tile::kRows; row += kWarpsDown * 16) {
      float sums[4][4] = {};
#pragma unroll
      for (int step = 0; step < Tile::kN / 16; ++step) {
        unsigned a[4];
        load_matrices<false>(a,
                             g + (row + lane_ % 16) * Tile::kGStride + step * 16 + lane_ / 16 * 8);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const unsigned(&b)[4] = y_[j][step / 2];
          multiply_add<T>(sums[j], a, b[step % 2 * 2], b[step % 2 * 2 + 1]);
        }
      }
      if (!Tile::kIsForward && pass.x_partials != nullptr) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int j = i % 2 * 2;
          const int half = i / 2 * 2;
          store_x_partials<Tile>(
              pass, first_row + row + lane_ / 4 + 4 * half, first_column_ + lane_ % 4 * 8 + 2 * j,
              {sums[j][half], sums[j][half + 1], sums[j + 1][half], sums[j + 1][half + 1]});
        }
        continue;
      }
      const auto rounded = [&](int half) {
        const auto pair = [&](int j) {
          const auto result = [&](int i) {
            const float product = pass.alpha * sums[j][2 * half + i];
            return Tile::kIsForward ? product + bias_[2 * j + i] : product;
          };
          return round_pair<T>(result(0), result(1));
        };
        return uint4{pair(0), pair(1), pair(2), pair(3)};
      };
      const uint4 upper = rounded(0);
      const uint4 lower = rounded(1);
      const auto store_both = [&](auto store) {
        store(0, 0, upper);
        store(8, 0, lower);
      };
      const int column = first_column_ + lane_ % 4 * 8;
      const TallMatrix<void>& to = pass.x_grad;
      if (Tile::kLeastUnit < kWideBytes && collects_x_grad(pass)) {
        with_store<Tile, 2>({collected, to.width, to.unit}, Tile::kRows, row + lane_ / 4, column,
                            store_both);
      } else {
        with_store<Tile, 8>(to, pass.rows, first_row + row + lane_ / 4, column, store_both);
      }
    }
  }

 private:
  static constexpr int kWarpsAcross = Tile::kK / 32;
  static constexpr int kWarpsDown = Tile::kThreads / kWarpSize / kWarpsAcross;

  const int lane_ = threadIdx.x % kWarpSize;
  const int warp_ = threadIdx.x / kWarpSize;
  const int first_column_ = warp_ % kWarpsAcross * 32;
  unsigned y_[4][Tile::kN / 32][4];
  float bias_[8];
};

template <class Tile>
class YGradFragments {
 public:
  using T = typename Tile::T;

  __device__ void add(const TallPass& pass, const T* g, const T* x) {
    constexpr unsigned kOnes = std::is_same_v<T, __half> ? 0x3c003c00 : 0x3f803f80;
    const unsigned ones[4] = {kOnes, kOnes, kOnes, kOnes};
    g += lane_ % 16 * Tile::kGStride + first_n_ + lane_ / 16 * 8;
    x += (lane_ % 8 + lane_ / 16 * 8) * Tile::kXStride + first_k_ + lane_ / 8 % 2 * 8;
#pragma unroll 2
    for (int row = 0; row < Tile::kRows; row += 16) {
      unsigned b[kN / 16][4];
#pragma unroll
      for (int j = 0; j < kN / 16; ++j)
        load_matrices<true>(b[j], g + row * Tile::kGStride + j * 16);
      const auto add_product = [&](float(&sums)[kN / 8][4], const unsigned(&a)[4]) {
#pragma unroll
        for (int j = 0; j < kN / 8; ++j) {
          multiply_add<T>(sums[j], a, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
        }
      };
      if (first_k_ == 0) add_product(bias_, ones);
      if (pass.y_grad == nullptr) continue;
      unsigned a[kK / 16][4];
#pragma unroll
      for (int i = 0; i < kK / 16; ++i)
        load_matrices<true>(a[i], x + row * Tile::kXStride + i * 16);
#pragma unroll
      for (int i = 0; i < kK / 16; ++i) add_product(sums_[i], a[i]);
    }
  }

  __device__ void write(const TallPass& pass) const {
    const auto store = [&](int row, int j, float low, float high) {
      float* const to = partials_at<Tile>(pass, row) + first_n_ + j * 8 + lane_ % 4 * 2;
      *reinterpret_cast<float2*>(to) = {low, high};
    };
#pragma unroll
    for (int j = 0; j < kN / 8; ++j) {
#pragma unroll
      for (int i = 0; i < kK / 16; ++i) {
        store(first_k_ + i * 16 + lane_ / 4, j, sums_[i][j][0], sums_[i][j][1]);
        store(first_k_ + i * 16 + lane_ / 4 + 8, j, sums_[i][j][2], sums_[i][j][3]);
      }
      if (first_k_ == 0 && lane_ < 4 && pass.bias_grad != nullptr) {
        store(Tile::kK, j, bias_[j][0], bias_[j][1]);
      }
    }
  }

 private:
  static constexpr int kWarpsAcross = Tile::kN == 32 ? 2 : 4;
  /// A warp's share of the sums.
  static constexpr int kN = Tile::kN / kWarpsAcross;
  static constexpr int kK = Tile::kK / (Tile::kThreads / kWarpSize / kWarpsAcross);
  static_assert(kK % 16 == 0 && kN % 16 == 0);

  const int lane_ = threadIdx.x % kWarpSize;
  const int first_k_ = threadIdx.x / kWarpSize / kWarpsAcross * kK;
  const int first_n_ = threadIdx.x / kWarpSize % kWarpsAcross * kN;
  float sums_[kK / 16][kN / 8][4] = {};
  float bias_[kN / 8][4] = {};
};

template <class Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocks)
    tensor_core_pass(const __grid_constant__ TallPass whole) {
  const TallPass pass = slab_of<Tile>(whole);
  using T = typename Tile::T;
  extern __shared__ uint4 shared_memory[];
  T* const stages = reinterpret_cast<T*>(shared_memory);
  T* const y = stages + Tile::kStageSize;
  const bool has_x_grad = pass.x_grad.data != nullptr;
  if (has_x_grad) stage_rows<Tile, Tile::kK, Tile::kN>(y, pass.y, 0, pass.x_grad.width);

  XGradFragments<Tile> x_grad;
  YGradFragments<Tile> y_grad;
  TileRing<Tile>(pass, stages)
      .run(
          [&] {
            if (has_x_grad) x_grad.load(y);
          },
          [&](const T* tile, std::int64_t first_row) {
            if (has_x_grad) x_grad.write(pass, tile, first_row, stages + kStagedSize<Tile>);
            y_grad.add(pass, tile, tile + Tile::kXOffset);
            write_collected<Tile>(pass, stages + kStagedSize<Tile>, first_row);
          });
  y_grad.write(pass);
}

template <class Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocks)
    tensor_core_forward(const __grid_constant__ TallPass pass) {
  using T = typename Tile::T;
  extern __shared__ uint4 shared_memory[];
  T* const stages = reinterpret_cast<T*>(shared_memory);
  T* const y = stages + Tile::kStageSize;
#pragma unroll 8
  for (int i = threadIdx.x; i < Tile::kK * Tile::kN; i += Tile::kThreads) {
    const int term = i / Tile::kK;
    const int column = i % Tile::kK;
    const bool exists = term < pass.out_grad.width && column < pass.y.width;
    y[column * Tile::kGStride + term] =
        exists ? __ldg(static_cast<const T*>(pass.y.data) + term * pass.y.width + column) : T{};
  }
  XGradFragments<Tile> out;
  out.load_bias(pass);
  TileRing<Tile>(pass, stages)
      .run([&] { out.load(y); },
           [&](const T* tile, std::int64_t first_row) {
             out.write(pass, tile, first_row, stages + kStagedSize<Tile>);
             write_collected<Tile>(pass, stages + kStagedSize<Tile>, first_row);
           });
}

template <class Tile>
int launch_tensor_core_tile(const TallPass& pass, cudaStream_t stream) {
  const int collected = collects_x_grad(pass) ? std::min(pass.x_grad.width, Tile::kK) : 0;
  const int bytes = 2 * (kStagedSize<Tile> + Tile::kRows * collected);
  if constexpr (Tile::kIsForward) {
    return launch_resident<Tile>(tensor_core_forward<Tile>, pass, bytes, stream);
  } else {
    return launch_resident<Tile>(tensor_core_pass<Tile>, pass, bytes, stream);
  }
}

template <class T, bool kIsForward>
int launch_tensor_cores(const TallPass& pass, cudaStream_t stream) {
  const auto unit_of = [](const auto& matrix) {
    return matrix.data == nullptr ? kWideBytes : matrix.unit;
  };
  // The forward reads y an element at a time.
  const int least = std::min({unit_of(pass.x), kIsForward ? kWideBytes : unit_of(pass.y),
                              unit_of(pass.out_grad), unit_of(pass.x_grad)});
  return with_padded_widths(pass, [&]<class K, class N>(K, N) {
    constexpr tuning::TallTile kTile =
        kIsForward ? tuning::forward_tile(N::value) : tuning::tensor_core_tile(K::value, N::value);
    const auto launch = [&]<int kLeastUnit>(std::integral_constant<int, kLeastUnit>) {
      return launch_tensor_core_tile<
          Tiling<T, K::value, N::value, kTile.rows, kTile.stages, kTile.threads,
                 kTile.blocks_per_multiprocessor, kIsForward, kLeastUnit>>(pass, stream);
    };
    if (least == kWideBytes) return launch(std::integral_constant<int, kWideBytes>{});
    if constexpr (!kIsForward) {
      if (least == 8) return launch(std::integral_constant<int, 8>{});
    }
    return launch(std::integral_constant<int, 2>{});
  });
}

}  // namespace backcheck::gpu::affine
