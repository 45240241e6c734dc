#pragma once

#include "sparse_matmul/dense/plan.hpp"
#include "sparse_matmul/dense/walk.hpp"

namespace backcheck::gpu {

/// A product with a plan, and its pieces of the workspace.
class PlannedProduct {
 public:
  PlannedProduct(const Product& product, const SparsePattern& pattern, Carver& memory);

  void launch(const PlannedPattern& plan, LaunchChain& chain) const;

 private:
  Spread spread_of(const PlannedPattern& plan) const;
  bool is_routed(const PlannedRows& rows) const {
    return rows.routes.exist() && walked_values_ != nullptr;
  }
  Walk walk_over(const PlannedRows& rows, const WalkShape& shape) const;

  Product product_;
  int neighbor_rows_;
  void* partial_sums_ = nullptr;
  void* partial_dots_ = nullptr;
  void* walked_values_ = nullptr;  ///< weights, then dots, in the order of the walk
  void* spare_values_ = nullptr;
};

}  // namespace backcheck::gpu
