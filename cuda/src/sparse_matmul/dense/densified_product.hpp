#pragma once

#include "blas/blas.hpp"
#include "sparse_matmul/dense/densify.hpp"
#include "sparse_matmul/dense/plan.hpp"
#include "sparse_matmul/dense/steps.hpp"

namespace backcheck::gpu {

/// A product over a pattern so full that it is faster on cuBLAS, and its pieces of the workspace.
/// The sums multiply by the matrix made dense, and the dots are picked from a whole product.
class DensifiedProduct {
 public:
  /// It looks at sizes alone.
  static bool pays(const Product& product, const SparsePattern& pattern);

  DensifiedProduct(const OrderedProduct& product, const SparsePattern& pattern, Carver& memory);

  /// Repeated entries would be rounded as they are added, and cuBLAS is slow on odd addresses.
  bool serves(const PlannedPattern& plan) const;

  void launch(const PlannedPattern& plan, BlasContext& context, cudaStream_t stream) const;

 private:
  OrderedProduct product_;
  DenseMatrix matrix_;
  DeviceBytes blas_workspace_;
};

}  // namespace backcheck::gpu
