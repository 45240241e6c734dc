#pragma once

#include "common/recipes.hpp"
#include "sparse_matmul/family.hpp"

namespace backcheck::properties::sparse_matmul {

// recipes.cpp
WorkingSizes working_sizes(const Kind& kind);
/// About the terms of the costliest product of two sparse matrices, if entries fall evenly.
double likely_terms(const Kind& kind, const Case& c);

std::vector<Case> for_tuned_kernels(const Kind& kind, DType dtype);  // tuned_recipes.cpp

Made make_with_dense(const Kind& kind, const Case& c, DevicePool& pool);  // make_with_dense.cu
Made make_all_sparse(const Kind& kind, const Case& c, DevicePool& pool);  // make_all_sparse.cu

}  // namespace backcheck::properties::sparse_matmul
