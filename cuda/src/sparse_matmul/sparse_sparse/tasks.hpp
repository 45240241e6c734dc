// The plan of one full product: its rows as tasks, grouped by kernel, each with its place in the
// result. Only spare storage holds anything for a single term.
#pragma once

#include <vector>

#include "sparse_matmul/sparse_sparse/cuts.hpp"
#include "sparse_matmul/sparse_sparse/dispatch.hpp"
#include "sparse_matmul/sparse_sparse/factors.hpp"

namespace backcheck::gpu::sparse_sparse {

/// The columns [low, high) of one row of the result.
struct alignas(16) Task {
  int row;
  int begin;  ///< the left factor's entries in that row
  int end;
  int low;
  int high;
  bool is_whole;  ///< the row has no other columns
  /// Where its entries start in the result. Until they are counted, where its count belongs.
  std::int64_t start;
};

struct TaskList {
  Task* tasks = nullptr;
  std::int64_t* row_starts = nullptr;  ///< [rows + 1]: the result's offsets
  int capacity = 0;
  int rows = 0;
  int member_cols = 0;
  Cuts cuts{};
  std::vector<Launch> launches{};
  std::int64_t entries = 0;

  static TaskList carve(Carver& memory, const Compressed& left, const Compressed& right,
                        int member_cols);
};

/// The terms that fall in a row, and their columns' bounds, with the first inverted so that {} is
/// the reach of no terms.
struct alignas(16) Reach {
  std::int64_t terms;
  unsigned inverted_low;
  int high;
};

struct TaskScratch {
  Reach* right_rows = nullptr;
  Reach* rows = nullptr;
  unsigned long long* divisible_cost = nullptr;
  PrefixSums<int> first_tasks;
  PrefixSums<std::int64_t> starts;
  SortedEdges order;
  SortScratch sort;

  static TaskScratch carve(Carver& memory, const TaskList& list, const Compressed& right);
};

/// Fills the list and sizes the result. Takes what it can use from `spare`. Waits for the stream.
void plan_tasks(const Compressed& left, const Compressed& right, TaskList& list, DeviceBytes& spare,
                const TaskScratch& scratch, cudaStream_t stream);

}  // namespace backcheck::gpu::sparse_sparse
