// The two passes over a full product's tasks, and the kernels that they are handed to.
#pragma once

#include "common/launch_chain.hpp"
#include "sparse_matmul/sparse_sparse/tasks.hpp"

namespace backcheck::gpu::sparse_sparse {

/// Leaves each task's number of entries at `counts[task.start]`.
void count_entries(const TaskList& list, const Factors& factors, std::int64_t* counts,
                   cudaStream_t stream);

/// Writes all of `result`, a matrix or batch of this shape.
void launch_full_product(const TaskList& list, const Factors& factors, const Shape& shape,
                         const SparseResult& result, cudaStream_t stream);

/// A result's arrays. `rows` is for COO, and `members` for a batch of it.
struct ResultArrays {
  void* values = nullptr;
  void* columns = nullptr;
  void* rows = nullptr;
  void* members = nullptr;
  bool has_wide_indices = false;
  int member_rows = 0;

  static ResultArrays of(const Shape& shape, const SparseResult& result);
};

/// The work of one kernel. It either counts or writes the result.
struct Work {
  const Task* tasks;
  int count;
  int member_cols;
  Factors factors;
  Cuts cuts;
  Place* places;  ///< written while it counts; may be null
  std::int64_t* counts;
  ResultArrays result;
};

void count_sorted_rows(int bin, const Work& work, LaunchChain& chain);
void count_windowed_rows(int bin, const Work& work, LaunchChain& chain);
void write_sorted_rows(int bin, const Work& work, DType dtype, LaunchChain& chain);
void write_windowed_rows(int bin, const Work& work, DType dtype, LaunchChain& chain);
void write_pooled_rows(const Work& work, DType dtype, LaunchChain& chain);

/// Counting leaves each term's slot in its place. This adds the rest.
void complete_places(int bin, const Work& work, cudaStream_t stream);
void write_placed_rows(int bin, const Work& work, const std::int64_t* row_starts, DType dtype,
                       LaunchChain& chain);

}  // namespace backcheck::gpu::sparse_sparse
