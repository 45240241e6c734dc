// A sparse pattern's entries as sorted edges. Nothing here waits for the stream.
//
// A batch is one block-diagonal matrix: an entry's row is member * rows + row, and its column is
// member * cols + column. An edge's `row` is the axis that is sorted by, its `neighbor` the other
// axis, and its `edge` the entry's stored position. Equal rows keep their stored order.
#pragma once

#include <string_view>

#include <backcheck/core/sparse.hpp>

#include "segments/sorted_edges.hpp"

namespace backcheck::gpu {

struct EntryOrder {
  bool by_column = false;
  /// The sorted axis leaves out the member, so that the members' rows fall together.
  bool merges_members = false;
  /// So does the other axis.
  bool merges_neighbors = false;
};

inline constexpr EntryOrder kByRow{};
inline constexpr EntryOrder kByColumn{.by_column = true};

/// Room for the pattern in this order. Throws Unsupported if either axis of the whole batch, or the
/// entries, pass 2^31 - 1.
SortedEdges carve_entries(Carver& memory, const SparsePattern& pattern, EntryOrder order);

/// False for CSR by row, which reads no scratch.
bool needs_sort(const SparsePattern& pattern, EntryOrder order);

/// Sorts into the arrays of `target` or of `scratch`, and returns a view of the result. Asserts
/// on the device that the pattern, which is called `argument`, is well formed.
SortedEdges sort_entries(std::string_view argument, const SparsePattern& pattern, EntryOrder order,
                         const SortedEdges& target, const SortScratch& scratch,
                         cudaStream_t stream);

/// As `sort_entries`, but the result always ends in `target`, as a plan needs.
void sort_entries_into(const SparsePattern& pattern, EntryOrder order, const SortedEdges& target,
                       const SortScratch& scratch, cudaStream_t stream);

}  // namespace backcheck::gpu
