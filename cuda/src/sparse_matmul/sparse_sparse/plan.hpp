#pragma once

#include <map>

#include "sparse_matmul/sparse_sparse/recipe.hpp"
#include "sparse_matmul/sparse_sparse/tasks.hpp"

namespace backcheck::gpu {

/// What a recipe needs that depends only on its patterns.
struct PlannedProducts {
  sparse_sparse::Recipe recipe;
  std::vector<sparse_sparse::Orientations> inputs;
  /// For each full product, by name.
  std::map<std::string_view, sparse_sparse::TaskList> tasks;

  /// Lays it out, and computes nothing.
  PlannedProducts(sparse_sparse::Recipe planned, Carver& storage);

  const sparse_sparse::Compressed& matrix(sparse_sparse::Use use) const;

  std::size_t scratch_bytes() const;
  /// Only a recipe without full products can be built without waiting. `spare` is storage.
  void build(DeviceBytes scratch, DeviceBytes spare, bool may_wait, cudaStream_t stream);

  /// Throws InvalidArgument unless it was planned for all of `call`.
  void require_serves(const sparse_sparse::Recipe& call) const;
  /// 0 for a result that was not planned for.
  std::int64_t entries(std::string_view result) const;

  template <class Plan>
  static const PlannedProducts& of(const Plan& plan) {
    if (!plan.products_) throw InvalidArgument("plan", "a plan", "one that was moved from");
    return *plan.products_;
  }
};

}  // namespace backcheck::gpu
