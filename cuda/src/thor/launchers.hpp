// The kernels behind the entry points. All take a grid with at least one block.
#pragma once

#include "blas/blas.hpp"
#include "thor/blocks.hpp"

namespace backcheck::gpu {

void multiply_on_tensor_cores(const BlockProduct& product, cudaStream_t stream);
void multiply_with_fma(const BlockProduct& product, cudaStream_t stream);

/// These two take no `factor`.
void multiply_elementwise(const BlockProduct& product, cudaStream_t stream);
void multiply_with_library(const BlockProduct& product, const Blas& blas);

/// result[i] = the sum over j of left(i, j) right(i, j)T, as one sum that is rounded once. The
/// operands lie like the gradient, and the result like matrix_a.
void multiply_block_rows(const BlockProduct& product, const Blas& blas);

/// Writes zeros to the padding of a tensor that lies like matrix_a or matrix_g.
void clear_padding(const BlockGrid& grid, const MutableBlocks& factor, cudaStream_t stream);

}  // namespace backcheck::gpu
