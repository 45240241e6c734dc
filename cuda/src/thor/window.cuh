#pragma once

#include "thor/blocks.hpp"

namespace backcheck::gpu {

/// Block (i, j), and its size without padding.
struct Block {
  std::int64_t i;
  std::int64_t j;
  int height;
  int width;

  __device__ Block(const BlockGrid& grid, std::int64_t down, std::int64_t across)
      : i(down), j(across), height(extent(grid.down, i)), width(extent(grid.across, j)) {}

  __device__ int extent(Side side) const { return side == Side::height ? height : width; }

 private:
  __device__ static int extent(const Cut& cut, std::int64_t k) {
    const auto whole = static_cast<int>(cut.block);
    return whole - (k == cut.count - 1) * (whole - static_cast<int>(cut.last));
  }
};

/// Part of one block's matrix, as stored. `rows` and `cols` stop at the padding, and may be
/// negative.
template <class T>
struct Window {
  T* data;
  std::int64_t row_stride;
  int rows;
  int cols;

  template <class Void>
  __device__ static Window of(const BasicBlocks<Void>& blocks, const Block& block) {
    return {static_cast<T*>(blocks.data) + blocks.offset(block.i, block.j), blocks.row_stride,
            block.extent(blocks.rows), block.extent(blocks.cols)};
  }

  __device__ T* at(int row, int col) const { return data + row * row_stride + col; }
  __device__ Window from(int row, int col) const {
    return {at(row, col), row_stride, rows - row, cols - col};
  }
  __device__ bool holds(int row, int col) const { return row < rows && col < cols; }

  /// Whether each row is made of whole, aligned packets of 16 bytes.
  __device__ bool is_wide() const {
    const auto bytes = static_cast<unsigned>((row_stride | cols) * sizeof(T));
    return (static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(data)) | bytes) % kWideBytes ==
           0;
  }
};

}  // namespace backcheck::gpu
