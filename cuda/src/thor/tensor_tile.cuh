// A block of 16-bit elements as a square tile in shared memory, and its copies from and to global
// memory. A piece is 16 by 16 elements, in the four registers of common/tensor_core.cuh's `a`.
#pragma once

#include "common/tensor_core.cuh"
#include "thor/window.cuh"

namespace backcheck::gpu {

inline constexpr int kPiece = 16;

/// Each warp owns kWarpRows rows.
template <class T, int kSide, int kWarpRows>
class TensorTile {
 public:
  static constexpr int kThreads = kSide / kWarpRows * kWarpSize;
  static constexpr int kBytes = kSide * kSide * sizeof(T);

  /// The `n`th tile of shared memory.
  __device__ TensorTile(void* shared, int n) : bytes_(static_cast<char*>(shared) + n * kBytes) {}

  __device__ static int lane() { return threadIdx.x % kWarpSize; }
  __device__ static int first_row() { return threadIdx.x / kWarpSize * kWarpRows; }

  /// Starts to copy kRows rows of the window, from `first` on, with zeros beyond its edge. The
  /// whole thread block must call.
  template <int kRows>
  __device__ void fetch_packets(const Window<const T>& window, int first) const {
    constexpr int kRowStep = kThreads / kPackets;
    static_assert(kRowStep % 8 == 0 && kRows % kRowStep == 0);
    const int row = threadIdx.x / kPackets;
    const int packet = threadIdx.x % kPackets;
    const int rows = packet * kPacket < window.cols ? window.rows - row : 0;
    const T* from = window.at(row, packet * kPacket) + first * window.row_stride;
#pragma unroll
    for (int r = first; r < first + kRows; r += kRowStep, from += kRowStep * window.row_stride) {
      copy_async(bytes_ + r * kPitch + place(row, packet), from, r < rows);
    }
  }

  /// The same for a whole window, at any alignment.
  __device__ void fetch(const Window<const T>& window) const {
    if (window.is_wide()) {
      fetch_packets<kSide>(window, 0);
    } else {
      fetch_elements(bytes_, window);
    }
  }

  /// The piece at (down, across) of the tile or its transpose. For a right operand, registers 0 and
  /// 1 are the `b` of its first eight columns, and 2 and 3 that of the others.
  template <bool kIsRight, bool kTransposed>
  __device__ void load_piece(unsigned (&piece)[4], int down, int across) const {
    const int row = (kTransposed ? across : down) * kPiece;
    const int packet = (kTransposed ? down : across) * 2;
    const int own = kTransposed ? place(lane() / 16 * 8 + lane() % 8, lane() / 8 % 2)
                                : place(lane() % 16, lane() / 16);
    load_matrices<kIsRight != kTransposed>(piece,
                                           bytes_ + row * kPitch + (own ^ packet * kWideBytes));
  }

  __device__ void store_piece(const unsigned (&piece)[4], int down, int across) const {
    const int own = place(lane() / 4, 0) + lane() % 4 * sizeof(unsigned);
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int row = down * kPiece + n % 2 * 8;
      const int packet = across * 2 + n / 2;
      *reinterpret_cast<unsigned*>(bytes_ + row * kPitch + (own ^ packet * kWideBytes)) = piece[n];
    }
  }

  /// Copies the warp's own rows to the window.
  __device__ void write_rows(const Window<T>& window) const {
    if (!window.is_wide()) return write_elements(bytes_, window);
    constexpr int kRowStep = kWarpSize / kPackets;
    const int row = lane() / kPackets;
    const int packet = lane() % kPackets;
    const int rows = packet * kPacket < window.cols ? window.rows - first_row() - row : 0;
    T* to = window.at(first_row() + row, packet * kPacket);
#pragma unroll
    for (int r = 0; r < kWarpRows; r += kRowStep, to += kRowStep * window.row_stride) {
      const char* from = bytes_ + (first_row() + r / 8 * 8) * kPitch + place(r % 8 + row, packet);
      const uint4 bits = *reinterpret_cast<const uint4*>(from);
      if (r < rows) __stcs(reinterpret_cast<uint4*>(to), bits);
    }
  }

 private:
  static constexpr int kPitch = kSide * sizeof(T);
  static constexpr int kPacket = kWideBytes / sizeof(T);
  static constexpr int kPackets = kSide / kPacket;

  /// A row's packets are permuted, so that those of eight rows in one column share no bank.
  __device__ static int place(unsigned row, unsigned packet) {
    const unsigned key = kPackets >= 8 ? row % 8 : row / 2 % 4;
    return row * kPitch + (packet ^ key) * kWideBytes;
  }

  __device__ static T& element(char* rows, int row, unsigned col) {
    return reinterpret_cast<T*>(rows + place(row, col / kPacket))[col % kPacket];
  }

  // These two are out of line, to keep the usual path short.
  __device__ __noinline__ static void fetch_elements(char* bytes, Window<const T> window) {
#pragma unroll 1
    for (int col = lane(); col < kSide; col += kWarpSize) {
      const T* from = window.at(first_row(), col);
      T values[kWarpRows];
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r, from += window.row_stride) {
        values[r] = window.holds(first_row() + r, col) ? *from : T{};
      }
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) element(bytes + first_row() * kPitch, r, col) = values[r];
    }
  }

  __device__ __noinline__ static void write_elements(char* bytes, Window<T> window) {
    for (int row = first_row(); row < min(first_row() + kWarpRows, window.rows); ++row) {
#pragma unroll
      for (int first = 0; first < kSide; first += kWarpSize) {
        const int col = first + lane();
        const T value = element(bytes, row, col);
        if (col < window.cols) *window.at(row, col) = value;
      }
    }
  }

  char* bytes_;
};

}  // namespace backcheck::gpu
