#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include <backcheck/core/message_passing.hpp>

#include "segments/edge_routes.hpp"
#include "segments/tiling.hpp"

namespace backcheck::gpu {

inline bool is_extreme(ReduceOp op) { return op == ReduceOp::min || op == ReduceOp::max; }

/// Where a row reduction's results go.
struct RowOutput {
  void* data = nullptr;  ///< [row_count, width]; may be null
  DType dtype = DType::float32;
  ReduceOp reduce_op = ReduceOp::sum;
  void* carries = nullptr;         ///< [carry_rows, width] totals
  std::int32_t* counts = nullptr;  ///< optional [row_count]: each row's number of edges
  /// Optional [row_count, width], for an extreme: the lowest edge that ties for it, or how many do.
  unsigned* winners = nullptr;
  Ties ties = Ties::all;

  __host__ __device__ bool is_wanted() const { return data != nullptr || winners != nullptr; }
};

/// Where its sums for each edge and head go, if it has any.
struct EdgeOutput {
  void* data = nullptr;  ///< [edge_count, heads]
  Routing routing;
};

/// Writes what the blocks of `reduce_rows` leave: rows that span blocks, empty rows and counts.
void finish_rows(const SortedEdges& edges, const Tiling& tiling, const RowOutput& output,
                 cudaStream_t stream);

}  // namespace backcheck::gpu
