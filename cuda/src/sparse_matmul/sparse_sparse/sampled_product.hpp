#pragma once

#include "sparse_matmul/sparse_sparse/factors.hpp"

namespace backcheck::gpu::sparse_sparse {

/// left times the transpose of right, at the stored entries of `at`, which has `rows`.
/// `length` is the mean of the rows of the factor whose rows are shorter.
void launch_sampled_product(const Compressed& at, const Factors& factors, int length,
                            const MutableTensorView& out, cudaStream_t stream);

}  // namespace backcheck::gpu::sparse_sparse
