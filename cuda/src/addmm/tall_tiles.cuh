// What the tall kernels share: tiles of rows that stream through shared memory, and the launch.
#pragma once

#include "addmm/flat_tiles.cuh"
#include "addmm/tall.hpp"
#include "addmm/tuning.hpp"
#include "common/async_copy.cuh"
#include "common/device_limits.hpp"
#include "common/launch_chain.cuh"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {

template <class Element, int K, int N, int Rows, int Stages, int Threads, int Blocks,
          bool IsForward = false, int LeastUnit = sizeof(Element)>
struct Tiling {
  using T = Element;
  static constexpr int kK = K;
  static constexpr int kN = N;
  static constexpr int kRows = Rows;
  static constexpr int kStages = Stages;
  static constexpr int kThreads = Threads;
  static constexpr int kBlocks = Blocks;
  static constexpr bool kIsForward = IsForward;
  /// Of all the matrices. With few warps, jumping over the narrower units' code costs 10 to 20%.
  static constexpr int kLeastUnit = LeastUnit;
  static constexpr bool kReadsFlat = LeastUnit == 2;

  __device__ static int unit_of(const auto& matrix) {
    if (LeastUnit < 8) return matrix.unit;
    return LeastUnit == 8 && matrix.unit == 8 ? 8 : kWideBytes;
  }

  /// Rows in shared memory are 16 bytes longer than their data, which spreads them over the banks.
  static constexpr int kPad = kWideBytes / sizeof(T);
  static constexpr int kXStride = K + kPad;
  static constexpr int kGStride = N + kPad;
  /// A stage holds a tile of out_grad and then, but in the forward, one of x.
  static constexpr int kXOffset = Rows * kGStride;
  static constexpr int kStageSize = kXOffset + (IsForward ? 0 : Rows * kXStride);
};

/// Starts to copy kRows rows into shared memory. What lies past `rows` or the width becomes 0. A
/// flat matrix's rows then need `unflatten`.
template <class Tile, int kRows, int kColumns>
__device__ void stage_rows(typename Tile::T* to, const TallMatrix<const void>& from,
                           std::int64_t first_row, int rows) {
  using T = typename Tile::T;
  if (Tile::kReadsFlat && from.is_flat) {
    return stage_flat<Tile>(to, static_cast<const T*>(from.data) + first_row * from.stride,
                            rows * from.width);
  }
  with_unit(Tile::unit_of(from), [&]<class Unit>(Unit) {
    if constexpr (sizeof(Unit) >= sizeof(T)) {
      constexpr int kPerUnit = sizeof(Unit) / sizeof(T);
      constexpr int kAcross = kColumns / kPerUnit;
      constexpr int kDown = Tile::kThreads / kAcross;
      constexpr int kSteps = (kRows + kDown - 1) / kDown;
      // Loads through registers need many in flight; copies only need short code.
      constexpr int kUnrolled = sizeof(Unit) == 16 ? kSteps : sizeof(Unit) == 2 ? 16 : 4;
      const int row = threadIdx.x / kAcross;
      const int column = threadIdx.x % kAcross * kPerUnit;
      if (kDown > kRows && row >= kRows) return;
      const T* source = static_cast<const T*>(from.data) + (first_row + row) * from.stride + column;
      T* target = to + row * (kColumns + Tile::kPad) + column;
      const int rows_left = column < from.width ? rows - row : 0;
#pragma unroll kUnrolled
      for (int step = 0; step < kSteps; ++step) {
        const bool reads = step * kDown < rows_left;
        const T* unit = source + step * kDown * from.stride;
        T* place = target + step * kDown * (kColumns + Tile::kPad);
        if constexpr (sizeof(Unit) == 16) {
          copy_async(place, unit, reads);
        } else if constexpr (sizeof(Unit) > 2) {
          copy_narrow_async<sizeof(Unit)>(place, unit, reads);
        } else {
          *reinterpret_cast<Unit*>(place) = reads ? __ldg(reinterpret_cast<const Unit*>(unit)) : 0;
        }
      }
    }
  });
}

template <class Tile>
__device__ int rows_in_tile(const TallPass& pass, std::int64_t first_row) {
  return static_cast<int>(min(pass.rows - first_row, std::int64_t{Tile::kRows}));
}

/// A block's tiles: its own number, then every gridDim.x-th. They pass through a ring of stages.
template <class Tile>
class TileRing {
 public:
  using T = typename Tile::T;

  __device__ TileRing(const TallPass& pass, T* stages) : pass_(pass), stages_(stages) {}

  /// Calls `body(tile in shared memory, its first row)` for each tile. `start()` runs once, when
  /// the copies that the caller began have arrived, and may use every stage but the first.
  template <class Start, class Body>
  __device__ void run(Start&& start, Body&& body) {
    const std::int64_t step = std::int64_t{gridDim.x} * Tile::kRows;
    const std::int64_t first = std::int64_t{blockIdx.x} * Tile::kRows;
    release_next_kernel();
#pragma unroll 1
    for (int stage = 0; stage < Tile::kStages - 1; ++stage) {
      fetch(stage, first + stage * step);
      if (stage > 0) continue;
      wait_for_copies<0>();
      __syncthreads();
      start();
      __syncthreads();
    }

    int stage = 0;
    for (std::int64_t row = first; row < pass_.rows; row += step) {
      // This tile has arrived, and every warp is done with the last one, whose stage is reused.
      wait_for_copies<Tile::kStages - 2>();
      __syncthreads();
      fetch(stage == 0 ? Tile::kStages - 1 : stage - 1, row + (Tile::kStages - 1) * step);
      T* const tile = stages_ + stage * Tile::kStageSize;
      if constexpr (Tile::kReadsFlat) {
        const bool is_x_flat = !Tile::kIsForward && pass_.x.is_flat;
        if (pass_.out_grad.is_flat)
          unflatten<Tile, Tile::kN>(tile, pass_.out_grad.width, rows_from(row));
        if (is_x_flat)
          unflatten<Tile, Tile::kK>(tile + Tile::kXOffset, pass_.x.width, rows_from(row));
        if (pass_.out_grad.is_flat || is_x_flat) __syncthreads();
      }
      body(tile, row);
      stage = stage + 1 == Tile::kStages ? 0 : stage + 1;
    }
  }

 private:
  __device__ int rows_from(std::int64_t row) const { return rows_in_tile<Tile>(pass_, row); }

  __device__ void fetch(int stage, std::int64_t first_row) {
    if (first_row < pass_.rows) {
      const int rows = rows_from(first_row);
      T* const to = stages_ + stage * Tile::kStageSize;
      stage_rows<Tile, Tile::kRows, Tile::kN>(to, pass_.out_grad, first_row, rows);
      if (!Tile::kIsForward && pass_.x.data != nullptr) {
        stage_rows<Tile, Tile::kRows, Tile::kK>(to + Tile::kXOffset, pass_.x, first_row, rows);
      }
    }
    commit_copies();
  }

  const TallPass& pass_;
  T* stages_;
};

/// Calls `body(store)`. `store(down, across, bits)` writes 16 bytes that far from (row, column), or
/// as many of them as lie inside the matrix.
template <class Tile, int kMinUnit, class Body>
__device__ void with_store(const TallMatrix<void>& to, std::int64_t rows, std::int64_t row,
                           int column, Body&& body) {
  using T = typename Tile::T;
  T* const first = static_cast<T*>(to.data) + row * to.stride + column;
  const std::int64_t rows_left = rows - row;
  with_unit(Tile::unit_of(to), [&]<class Unit>(Unit) {
    if constexpr (sizeof(Unit) >= kMinUnit) {
      body([&](int down, int across, uint4 bits) {
        constexpr int kUnits = sizeof(bits) / sizeof(Unit);
        constexpr int kPerUnit = sizeof(Unit) / sizeof(T);
        Unit units[kUnits];
        memcpy(units, &bits, sizeof(bits));
        auto* target = reinterpret_cast<Unit*>(first + (down * to.stride + across));
#pragma unroll
        for (int i = 0; i < kUnits; ++i) {
          if (down < rows_left && column + across + i * kPerUnit < to.width) target[i] = units[i];
        }
      });
    }
  });
}

/// This block's slab, as a pass of its own. Only the first across K sums the bias's gradient.
template <class Tile>
__device__ TallPass slab_of(TallPass pass) {
  const int k = blockIdx.y * Tile::kK;
  const int n = blockIdx.z * Tile::kN;
  const auto cut = [](auto& matrix, int row, int column, int width) {
    auto* const data = static_cast<typename Tile::T*>(const_cast<void*>(matrix.data));
    if (data != nullptr) matrix.data = data + (row * matrix.stride + column);
    matrix.width = min(matrix.width - column, width);
  };
  cut(pass.x, 0, k, Tile::kK);
  cut(pass.x_grad, 0, k, Tile::kK);
  cut(pass.y, k, n, Tile::kN);
  cut(pass.out_grad, 0, n, Tile::kN);
  if (k > 0) pass.bias_grad = nullptr;
  return pass;
}

/// Where this block leaves row k of its part of y_grad. Row kK is the bias's.
template <class Tile>
__device__ float* partials_at(const TallPass& pass, int k) {
  const int row = k == Tile::kK ? pass.all_k() : blockIdx.y * Tile::kK + k;
  return pass.partials + blockIdx.x * pass.block_floats() + row * pass.all_n() +
         blockIdx.z * Tile::kN;
}

template <class Tile>
__device__ void store_x_partials(const TallPass& pass, std::int64_t row, int column, float4 sums) {
  float* const to = pass.x_partials + (blockIdx.z * pass.rows + row) * pass.all_k();
  if (row < pass.rows) *reinterpret_cast<float4*>(to + blockIdx.y * Tile::kK + column) = sums;
}

/// Calls `body(K, N)` with the pass's padded widths, as types.
template <class Body>
int with_padded_widths(const TallPass& pass, Body&& body) {
  const auto with_width = [](int width, auto&& next) {
    if (width == 32) return next(std::integral_constant<int, 32>{});
    if (width == 64) return next(std::integral_constant<int, 64>{});
    return next(std::integral_constant<int, tuning::kMaxTallWidth>{});
  };
  return with_width(pass.padded_k, [&](auto k) {
    return with_width(pass.padded_n, [&](auto n) { return body(k, n); });
  });
}

/// Launches as many blocks as the device holds at once, and returns those of a slab; 0 if none
/// fits.
template <class Tile>
int launch_resident(void (*kernel)(TallPass), const TallPass& pass, int shared_bytes,
                    cudaStream_t stream) {
  const int most_bytes = current_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int fit = (most_bytes + kReservedSharedBytes) / (shared_bytes + kReservedSharedBytes);
  if (fit == 0) return 0;
  allow_shared_bytes(kernel, most_bytes);
  const int resident =
      current_device_attribute(cudaDevAttrMultiProcessorCount) * std::min(fit, Tile::kBlocks);
  const int share = std::max(resident / (pass.k_slabs * pass.n_slabs), 1);
  const auto blocks = static_cast<int>(
      std::min<std::int64_t>({share, pass.max_blocks, ceil_div(pass.rows, Tile::kRows)}));
  kernel<<<dim3(blocks, pass.k_slabs, pass.n_slabs), Tile::kThreads, shared_bytes, stream>>>(pass);
  check_launch("addmm's tall pass");
  return blocks;
}

}  // namespace backcheck::gpu::affine
