#pragma once

#include "common/packet.cuh"
#include "thor/tensor_tile.cuh"

namespace backcheck::gpu {

/// A warp's rows of a left operand, and of its product with a tile.
template <class T, int kSide, int kWarpRows>
class WarpRows {
 public:
  using Tile = TensorTile<T, kSide, kWarpRows>;

  template <bool kTransposed>
  __device__ void load(const Tile& tile) {
    for_each_piece([&](int down, int across) {
      tile.template load_piece<false, kTransposed>(rows_[down][across], first_piece() + down,
                                                   across);
    });
  }

  /// Through the warp's own rows of a tile that nobody reads, so that whole rows are written.
  __device__ void write(const Window<T>& window, const Tile& spare) const {
    for_each_piece([&](int down, int across) {
      spare.store_piece(rows_[down][across], first_piece() + down, across);
    });
    __syncwarp();
    spare.write_rows(window);
  }

  /// Adds the terms [first, first + kDepth) of the product.
  template <bool kTransposed, int kDepth>
  __device__ void multiply(const Tile& tile, int first) {
#pragma unroll
    for (int n = 0; n < kDepth / kPiece * kAcross; ++n) {
      const int k = first / kPiece + n / kAcross, across = n % kAcross;
      unsigned b[4];
      tile.template load_piece<true, kTransposed>(b, k, across);
#pragma unroll
      for (int down = 0; down < kDown; ++down) {
        multiply_add<T>(sums_[down][across][0], rows_[down][k], b[0], b[1]);
        multiply_add<T>(sums_[down][across][1], rows_[down][k], b[2], b[3]);
      }
    }
  }

  /// The product, rounded, takes the place of the operand, and the sums start anew.
  __device__ void round() {
    for_each_piece([&](int down, int across) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        float* pair = sums_[down][across][n / 2] + n % 2 * 2;
        rows_[down][across][n] = round_pair<T>(pair[0], pair[1]);
        pair[0] = pair[1] = 0;
      }
    });
  }

  /// Before a second product: an infinity in the first one's operand has made NaN of the padding.
  __device__ void clear_from_column(int first) {
    if (first == kSide) return;
    for_each_piece([&](int down, int across) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        const int kept = first - across * kPiece - n / 2 * 8 - Tile::lane() % 4 * 2;
        rows_[down][across][n] &= kept >= 2 ? ~0U : kept == 1 ? 0xffffU : 0U;
      }
    });
  }

 private:
  static constexpr int kDown = kWarpRows / kPiece;
  static constexpr int kAcross = kSide / kPiece;

  __device__ static int first_piece() { return threadIdx.x / kWarpSize * kDown; }

  template <class Body>
  __device__ static void for_each_piece(Body body) {
#pragma unroll
    for (int n = 0; n < kDown * kAcross; ++n) body(n / kAcross, n % kAcross);
  }

  unsigned rows_[kDown][kAcross][4];
  float sums_[kDown][kAcross][2][4] = {};
};

}  // namespace backcheck::gpu
