// THOR's tensors as grids of blocks, seen in place, and the products that are taken block by block.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include <backcheck/core/thor.hpp>

#include "common/sizes.hpp"

namespace backcheck::gpu {

/// One side of the gradient, cut into `count` blocks. Only the last may be short.
struct Cut {
  std::int64_t block = 0;
  std::int64_t count = 0;
  std::int64_t last = 0;

  Cut(std::int64_t size, std::int64_t split_dim) {
    if (size == 0) return;
    block = std::min(size, split_dim);
    count = ceil_div(size, block);
    last = size - (count - 1) * block;
  }

  __host__ __device__ std::int64_t extent(std::int64_t k) const {
    return k == count - 1 ? last : block;
  }
  std::int64_t size() const { return (count - 1) * block + last; }
  bool is_ragged() const { return last != block; }
};

/// Each dimension of a factor or a result is as long as one of these sides of the gradient's block.
enum class Side : std::uint8_t { height, width };

struct BlockGrid {
  DType dtype;
  Cut down;
  Cut across;

  explicit BlockGrid(const ThorFactors& factors)
      : dtype(factors.gradient.dtype),
        down(factors.gradient.shape[0], factors.split_dim),
        across(factors.gradient.shape[1], factors.split_dim) {}

  __host__ __device__ std::int64_t block(Side side) const {
    return side == Side::height ? down.block : across.block;
  }
  /// Without padding.
  __host__ __device__ std::int64_t extent(Side side, std::int64_t i, std::int64_t j) const {
    return side == Side::height ? down.extent(i) : across.extent(j);
  }
  std::int64_t blocks() const { return down.count * across.count; }
  std::int64_t longer_side() const { return std::max(down.block, across.block); }
};

/// A row-major matrix for each block. Strides are in elements; `rows` and `cols` are as stored.
template <class Void>
struct BasicBlocks {
  Void* data;
  std::int64_t row_stride;
  std::int64_t down_stride;
  std::int64_t across_stride;
  Side rows;
  Side cols;
  bool is_transposed = false;  ///< for an operand: the product takes its transpose

  __host__ __device__ std::int64_t offset(std::int64_t i, std::int64_t j) const {
    return i * down_stride + j * across_stride;
  }
  /// The side that a product sums over, if this is its left operand.
  __host__ __device__ Side depth() const { return is_transposed ? rows : cols; }

  BasicBlocks<const void> transposed() const {
    return {data, row_stride, down_stride, across_stride, rows, cols, !is_transposed};
  }
  template <std::same_as<const void> Const>
  operator BasicBlocks<Const>() const {
    return {data, row_stride, down_stride, across_stride, rows, cols, is_transposed};
  }
};

using Blocks = BasicBlocks<const void>;
using MutableBlocks = BasicBlocks<void>;

template <class Void>
BasicBlocks<Void> like_gradient(Void* data, const BlockGrid& grid) {
  const std::int64_t width = grid.across.size();
  return {data, width, grid.down.block * width, grid.across.block, Side::height, Side::width};
}

template <class Void>
BasicBlocks<Void> like_matrix_a(Void* data, const BlockGrid& grid) {
  const std::int64_t h = grid.down.block;
  return {data, h, h * h, 0, Side::height, Side::height};
}

template <class Void>
BasicBlocks<Void> like_matrix_g(Void* data, const BlockGrid& grid) {
  const std::int64_t w = grid.across.block;
  return {data, w, grid.across.count * w * w, w * w, Side::width, Side::width};
}

/// result = left right, or (left right) factor, in each block. Padding is neither read nor written.
/// With a `factor`, `left` is shared by a row of blocks and `right` is not transposed.
struct BlockProduct {
  BlockGrid grid;
  MutableBlocks result;
  Blocks left;
  Blocks right;
  Blocks factor{};

  __host__ __device__ bool has_factor() const { return factor.data != nullptr; }
};

}  // namespace backcheck::gpu
