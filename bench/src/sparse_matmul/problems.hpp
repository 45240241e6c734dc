#pragma once

#include "sparse_matmul/csr.hpp"

namespace backcheck::bench {

struct NamedCsr {
  std::string name;  ///< the same name means the same pattern
  Csr pattern;
};

struct ProductCall {
  SparseFormat format;
  DType dtype;
  bool is_backward;
};

/// `x` times a dense matrix of this width.
Problem sparse_dense_problem(const NamedCsr& x, std::int64_t width, const ProductCall& call);
/// The product of dense matrices with this inner size, at `mask`.
Problem masked_problem(const NamedCsr& mask, std::int64_t inner, const ProductCall& call);
/// A square pattern times itself. out_grad has the product's pattern.
Problem sparse_sparse_problem(const NamedCsr& x, bool is_full, const ProductCall& call);

}  // namespace backcheck::bench
