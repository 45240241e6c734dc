// Edges sorted by one of their ends: the form in which kernels walk a sparse pattern.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/tensor_view.hpp>

#include "common/carver.hpp"
#include "segments/index_range.hpp"

namespace backcheck::gpu {

struct alignas(8) Link {
  int neighbor;  ///< the edge's other end
  int edge;      ///< its position in the caller's order
};

/// The sort is stable, so a row's edges keep the caller's order.
struct SortedEdges {
  int* rows = nullptr;     ///< [edge_count], rising
  Link* links = nullptr;   ///< [edge_count]
  int* offsets = nullptr;  ///< [row_count + 1]: where each row starts
  int edge_count = 0;
  int row_count = 0;

  static SortedEdges carve(Carver& memory, int edge_count, int row_count);
};

struct SortScratch {
  int* rows = nullptr;
  Link* links = nullptr;
  std::byte* radix = nullptr;
  std::size_t radix_bytes = 0;

  static SortScratch carve(Carver& memory, int edge_count);
};

/// Sorts `edges.rows` and `edges.links` by the rows' low bits, and sets no offsets. The result,
/// which is returned, lies in the arrays of `edges` or of `scratch`.
SortedEdges sort_by_row(const SortedEdges& edges, const SortScratch& scratch, int bits,
                        cudaStream_t stream);

/// As `sort_by_row` over all the bits of a row number, and sets the offsets.
SortedEdges sort_labelled(const SortedEdges& edges, const SortScratch& scratch,
                          cudaStream_t stream);

/// Copies a sort's result to the arrays that it started in, unless it ended there.
void move_edges(const SortedEdges& target, const SortedEdges& sorted, cudaStream_t stream);

/// Sorts into the arrays of `target` or of `scratch`, and returns a view of the result. Asserts
/// on the device that the indices are in range.
SortedEdges sort_edges(const IndexRange& rows, const IndexRange& neighbors,
                       const SortedEdges& target, const SortScratch& scratch, cudaStream_t stream);

/// As `sort_edges`, but the result always ends in `target`.
void sort_edges_into(const IndexRange& rows, const IndexRange& neighbors, const SortedEdges& target,
                     const SortScratch& scratch, cudaStream_t stream);

}  // namespace backcheck::gpu
