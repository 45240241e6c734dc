#pragma once

#include <backcheck/cuda/sparse_dense.hpp>

#include "sparse_matmul/dense/planned_rows.hpp"

namespace backcheck::gpu {

/// What a SparsePlan holds: the pattern by row and by column, and for a batch both again with the
/// members merged.
class PlannedPattern {
 public:
  static constexpr int kOrders = 4;

  /// Only lays out the storage.
  PlannedPattern(const SparsePattern& pattern, Carver& storage);

  /// Throws InvalidArgument unless the plan was built for a pattern of this one's sizes.
  static const PlannedPattern& open(const SparsePlan& plan, const SparsePattern& pattern);

  void build(const SparsePattern& pattern, DeviceBytes scratch, cudaStream_t stream);

  /// Neighbours are never merged here.
  const PlannedRows& rows(EntryOrder order) const { return orders_[index_of(order)]; }

  /// Whether it is large, and its rows have their entries all over the columns.
  bool is_scattered() const { return rows(kByColumn).routes.exist(); }
  int multiprocessors() const { return multiprocessors_; }

 private:
  static int index_of(EntryOrder order) { return 2 * order.merges_members + order.by_column; }

  Shape shape_;
  std::int64_t entries_;
  int multiprocessors_ = 0;
  std::array<PlannedRows, kOrders> orders_;
};

}  // namespace backcheck::gpu
