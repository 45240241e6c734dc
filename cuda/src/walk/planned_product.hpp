#pragma once

#include "walk/walk.hpp"

namespace backcheck::gpu {

/// A product with a plan, and its pieces of the workspace.
class PlannedProduct {
 public:
  PlannedProduct(const Product& product, const WalkSizes& sizes, Carver& memory);

  void launch(const PlannedRows& rows, const PlanStatistics& plan, LaunchChain& chain) const;

 private:
  bool is_routed(const PlannedRows& rows) const {
    return rows.routes.exist() && walked_values_ != nullptr;
  }
  Walk walk_over(const PlannedRows& rows, const WalkShape& shape) const;

  Product product_;
  WalkSizes sizes_;
  void* partial_sums_ = nullptr;
  void* partial_dots_ = nullptr;
  void* walked_values_ = nullptr;  ///< weights, then dots, in the order of the walk
  void* spare_values_ = nullptr;
};

}  // namespace backcheck::gpu
