#pragma once

#include "common/async_copy.cuh"
#include "thor/window.cuh"

namespace backcheck::gpu {

/// A thread's share in copying a window, or its transpose, to shared memory: kDepth rows of kWidth
/// columns at a time, with zeros beyond the window's edge.
template <class T, int kDepth, int kWidth, int kThreads>
class LayerFeed {
 public:
  static constexpr int kPacket = kWideBytes / sizeof(T);
  /// The extra packet puts neighbouring rows in different banks.
  static constexpr int kPitch = kWidth + kPacket;

  __device__ LayerFeed(const Window<const T>& window, bool is_transposed)
      : is_transposed_(is_transposed), is_wide_(window.is_wide()) {
    const int unit = threadIdx.x * (is_wide_ ? kPacket : 1);
    const int row = is_transposed ? threadIdx.x / kDepth : unit / kWidth;
    const int col = is_transposed ? threadIdx.x % kDepth : unit % kWidth;
    mine_ = window.from(row, col);
    place_ = is_transposed ? col * kPitch + row : row * kPitch + col;
  }

  /// Starts to copy the next layer.
  __device__ void fetch(T* layer) {
    if (is_transposed_) {
      copy<kWidth, kDepth, 1, 1>(layer);
      mine_ = mine_.from(0, kDepth);
    } else {
      mine_.data = is_wide_ ? copy<kDepth, kWidth, kPacket, kPitch>(layer)
                            : copy<kDepth, kWidth, 1, kPitch>(layer);
      mine_.rows -= kDepth;
    }
  }

 private:
  /// Copies kRows by kCols as stored, in units of kUnit, and returns where the next rows start.
  template <int kRows, int kCols, int kUnit, int kRowPitch>
  __device__ const T* copy(T* layer) const {
    constexpr int kRowStep = kThreads * kUnit / kCols;
    static_assert(kThreads * kUnit % kCols == 0 && kRows % kRowStep == 0);
    const int rows = mine_.cols > 0 ? mine_.rows : 0;
    const T* from = mine_.data;
#pragma unroll 8
    for (int r = 0; r < kRows; r += kRowStep, from += kRowStep * mine_.row_stride) {
      if constexpr (kUnit == 1) {
        copy_narrow_async<sizeof(T)>(layer + place_ + r * kRowPitch, from, r < rows);
      } else {
        copy_async(layer + place_ + r * kRowPitch, from, r < rows);
      }
    }
    return from;
  }

  Window<const T> mine_;
  int place_;
  bool is_transposed_;
  bool is_wide_;
};

}  // namespace backcheck::gpu
