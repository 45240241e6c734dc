// Which kernel takes a product of blocks, and how its work is cut. Only shapes decide.
#pragma once

#include "thor/blocks.hpp"

namespace backcheck::gpu {

enum class BlockKernel : std::uint8_t { elementwise, tensor_cores, fma, library };

BlockKernel block_kernel(const BlockGrid& grid);

/// Whether the kernel takes a BlockProduct with a `factor`.
constexpr bool fuses(BlockKernel kernel) {
  return kernel == BlockKernel::tensor_cores || kernel == BlockKernel::fma;
}

/// Whether this is a forward whose operands' rows are all made of whole, aligned packets.
bool can_stream(const BlockProduct& product);

/// Whether slabs of `thick_rows` / 2 rows would end sooner, by loading the multiprocessors evenly.
bool prefers_thin_slabs(std::int64_t blocks, std::int64_t rows, int thick_rows,
                        int multiprocessors);

/// The workspace to lend cuBLAS.
std::size_t blas_bytes(const BlockGrid& grid);

}  // namespace backcheck::gpu
