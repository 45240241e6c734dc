// A slab of a block's rows in float32 or float64: its left operand in shared memory, its right
// operand passing through in layers of kDepth rows, and its sums in registers. The left operand is
// kept transposed, which lets the compiler keep each multiply-add's operands in different register
// banks.
#pragma once

#include "common/packet.cuh"
#include "thor/layer_feed.cuh"

namespace backcheck::gpu {

/// A warp is 2 lanes down by 16 across, and owns whole rows. Each lane has kLaneRows of them.
template <class T, int kTileSide, int kLaneRows, int kWarps, int kLayerDepth, int kRingLayers,
          int kResidentSlabs>
class FmaTiles {
 public:
  using Element = T;
  static constexpr int kSide = kTileSide;
  static constexpr int kDepth = kLayerDepth;
  static constexpr int kLayers = kRingLayers;
  static constexpr int kResident = kResidentSlabs;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kRows = kWarps * 2 * kLaneRows;
  static constexpr int kPacket = kWideBytes / sizeof(T);

  using SlabFeed = LayerFeed<T, kDepth, kRows, kThreads>;
  using RingFeed = LayerFeed<T, kDepth, kSide, kThreads>;
  static constexpr int kSlabPitch = SlabFeed::kPitch;
  static constexpr int kLayerPitch = RingFeed::kPitch;
  static constexpr int kSlabSize = kSide * kSlabPitch;
  static constexpr int kLayerSize = kDepth * kLayerPitch;
  static constexpr int kBytes = (kSlabSize + kLayers * kLayerSize) * sizeof(T);

  /// Adds the product of kDepth columns of the left operand and a layer.
  __device__ void add_product(const T* columns, const T* layer) {
#pragma unroll 16
    for (int k = 0; k < kDepth; ++k) {
      T left[kLaneRows];
      T right[kLaneCols];
#pragma unroll
      for (int r = 0; r < kLaneRows; r += kPacket) {
        load_packet(left + r, columns + k * kSlabPitch + first_row() + row_step(r));
      }
#pragma unroll
      for (int c = 0; c < kLaneCols; c += kPacket) {
        load_packet(right + c, layer + k * kLayerPitch + first_col() + col_step(c));
      }
      // Down one column and up the next, so that each step reuses an operand of the one before.
#pragma unroll
      for (int n = 0; n < kLaneRows * kLaneCols; ++n) {
        const int c = n / kLaneRows;
        const int r = c % 2 == 0 ? n % kLaneRows : kLaneRows - 1 - n % kLaneRows;
        sums_[r][c] += left[r] * right[c];
      }
    }
  }

  /// Makes the sums the next left operand, and starts them anew. From column `cols` on it writes
  /// zeros, since an infinity in the last left operand has made NaN of the padding.
  __device__ void move_to_slab(T* slab, int cols) {
    __syncwarp();
#pragma unroll
    for (int n = 0; n < kLaneRows * kLaneCols; n += kPacket) {
      const int r = n % kLaneRows, c = n / kLaneRows;
      const int col = first_col() + col_step(c);
      Wide packet;
#pragma unroll
      for (int v = 0; v < kPacket; ++v) {
        packet[v] = col < cols ? sums_[r + v][c] : 0;
        sums_[r + v][c] = 0;
      }
      *reinterpret_cast<Wide*>(slab + col * kSlabPitch + first_row() + row_step(r)) = packet;
    }
  }

  __device__ void store(const Window<T>& slab) const {
    const Window<T> out = slab.from(first_row(), first_col());
    if (slab.is_wide()) {
#pragma unroll
      for (int n = 0; n < kLaneRows * kLaneCols; n += kPacket) {
        const int r = n / kLaneCols, c = n % kLaneCols;
        // Adding 0 moves each sum, so that this store does not dictate its register's bank.
        Wide packet;
#pragma unroll
        for (int v = 0; v < kPacket; ++v) packet[v] = sums_[r][c + v] + 0;
        if (out.holds(row_step(r), col_step(c))) {
          Packet<T, kPacket>::store(out.at(row_step(r), col_step(c)), packet);
        }
      }
    } else {
#pragma unroll
      for (int n = 0; n < kLaneRows * kLaneCols; ++n) {
        const int r = n / kLaneCols, c = n % kLaneCols;
        if (out.holds(row_step(r), col_step(c))) *out.at(row_step(r), col_step(c)) = sums_[r][c];
      }
    }
  }

 private:
  using Wide = Values<T, kPacket>;
  static constexpr int kLanesAcross = 16;
  static constexpr int kLaneCols = kSide / kLanesAcross;

  // Neighbouring lanes read the same packet of a layer, which halves the cost of that load.
  __device__ static int first_row() {
    return threadIdx.x / kWarpSize * 2 * kLaneRows + threadIdx.x % 2 * kPacket;
  }
  __device__ static int first_col() { return threadIdx.x % kWarpSize / 2 * kPacket; }

  // From a lane's first row or column to its others, which come in packets.
  __device__ static int row_step(int r) { return r / kPacket * 2 * kPacket + r % kPacket; }
  __device__ static int col_step(int c) {
    return c / kPacket * kLanesAcross * kPacket + c % kPacket;
  }

  __device__ static void load_packet(T* to, const T* from) {
    const Wide packet = *reinterpret_cast<const Wide*>(from);
#pragma unroll
    for (int v = 0; v < kPacket; ++v) to[v] = packet[v];
  }

  T sums_[kLaneRows][kLaneCols] = {};
};

}  // namespace backcheck::gpu
