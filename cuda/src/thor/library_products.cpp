// Products of blocks on cuBLAS, in place. Short blocks get calls of their own, with exact sizes.
#include <vector>

#include "thor/launchers.hpp"

namespace backcheck::gpu {
namespace {

/// Neighbouring blocks of one extent.
struct Stretch {
  std::int64_t first;
  std::int64_t count;
};

std::vector<Stretch> stretches(const Cut& cut) {
  if (!cut.is_ragged()) return {{0, cut.count}};
  return {{0, cut.count - 1}, {cut.count - 1, 1}};
}

/// The product for `batch` blocks from (i, j) on, down a column or along a row.
Gemm gemm_from(const BlockProduct& product, std::int64_t i, std::int64_t j, std::int64_t batch,
               bool goes_down) {
  const BlockGrid& grid = product.grid;
  const auto matrices = [&]<class Void>(const BasicBlocks<Void>& blocks) {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return BasicMatrices<Void>{
        static_cast<Byte*>(blocks.data) + blocks.offset(i, j) * size_of(grid.dtype),
        blocks.row_stride, goes_down ? blocks.down_stride : blocks.across_stride,
        blocks.is_transposed};
  };
  return {grid.dtype,
          grid.extent(product.result.rows, i, j),
          grid.extent(product.result.cols, i, j),
          grid.extent(product.left.depth(), i, j),
          matrices(product.left),
          matrices(product.right),
          matrices(product.result),
          batch};
}

/// Takes each row of blocks as one matrix, whose width becomes the dimension `widened`.
void multiply_whole_rows(const BlockProduct& product, std::int64_t Gemm::* widened,
                         const Blas& blas) {
  for (const Stretch& rows : stretches(product.grid.down)) {
    Gemm gemm = gemm_from(product, rows.first, 0, rows.count, true);
    gemm.*widened = product.grid.across.size();
    blas.multiply(gemm);
  }
}

}  // namespace

void multiply_with_library(const BlockProduct& product, const Blas& blas) {
  if (product.left.across_stride == 0) return multiply_whole_rows(product, &Gemm::n, blas);
  // A batch has one stride, so each call takes a line of blocks, in the longer direction.
  for (const Stretch& rows : stretches(product.grid.down)) {
    for (const Stretch& cols : stretches(product.grid.across)) {
      const bool goes_down = rows.count > cols.count;
      for (std::int64_t line = 0; line < std::min(rows.count, cols.count); ++line) {
        blas.multiply(goes_down
                          ? gemm_from(product, rows.first, cols.first + line, rows.count, true)
                          : gemm_from(product, rows.first + line, cols.first, cols.count, false));
      }
    }
  }
}

void multiply_block_rows(const BlockProduct& product, const Blas& blas) {
  multiply_whole_rows(product, &Gemm::k, blas);
}

}  // namespace backcheck::gpu
