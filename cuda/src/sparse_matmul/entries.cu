// Each entry gets its row, column and position, in one pass; then a sort, unless it is CSR by row.
#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/row_search.cuh"
#include "sparse_matmul/entries.hpp"
#include "sparse_matmul/small_sort.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kEntriesPerWarp = 4 * kWarpSize;

struct Labeller {
  SortedEdges target;
  EntryOrder order;
  int rows;
  int cols;

  __device__ void label(std::int64_t entry, int member, int row, int column) const {
    const auto flat = [&](bool is_column, bool merges) {
      return (merges ? 0 : member) * (is_column ? cols : rows) + (is_column ? column : row);
    };
    target.rows[entry] = flat(order.by_column, order.merges_members);
    target.links[entry] = {flat(!order.by_column, order.merges_neighbors), static_cast<int>(entry)};
  }
};

__global__ void label_coo(IndexArray indices, bool is_batch, Labeller labeller) {
  const std::int64_t count = labeller.target.edge_count;
  const std::int64_t first_row = is_batch ? count : 0;
  for (auto k = thread_in_grid(); k < count; k += threads_in_grid()) {
    labeller.label(k, is_batch ? static_cast<int>(indices[k]) : 0,
                   static_cast<int>(indices[first_row + k]),
                   static_cast<int>(indices[first_row + count + k]));
  }
}

// A warp finds the rows of its first and last entries together, so each lane's search is short.
__global__ void label_csr(IndexArray offsets, IndexArray columns, int flat_rows, Labeller labeller,
                          bool copies_offsets) {
  const SortedEdges& target = labeller.target;
  for (auto r = thread_in_grid(); copies_offsets && r <= flat_rows; r += threads_in_grid()) {
    target.offsets[r] = static_cast<int>(offsets[r]);
  }
  const std::int64_t first = thread_in_grid() / kWarpSize * kEntriesPerWarp;
  const std::int64_t end = min(first + kEntriesPerWarp, std::int64_t{target.edge_count});
  if (first >= end) return;
  const int low = row_of_entry_by_warp(offsets, 0, flat_rows, first);
  const int high = row_of_entry_by_warp(offsets, low, flat_rows, end - 1) + 1;
#pragma unroll 4
  for (auto k = first + threadIdx.x % kWarpSize; k < end; k += kWarpSize) {
    const int column = static_cast<int>(columns[k]);
    const int row = row_of_entry(offsets, low, high, k);
    labeller.label(k, row / labeller.rows, row % labeller.rows, column);
  }
}

}  // namespace

SortedEdges carve_entries(Carver& memory, const SparsePattern& pattern, EntryOrder order) {
  const int members = narrow_count("members", pattern.members());
  const int rows = narrow_count("rows", pattern.rows());
  const int cols = narrow_count("columns", pattern.cols());
  narrow_count("rows in the batch", std::int64_t{members} * rows);
  narrow_count("columns in the batch", std::int64_t{members} * cols);
  return SortedEdges::carve(memory, narrow_count("entries", pattern.entries()),
                            (order.merges_members ? 1 : members) * (order.by_column ? cols : rows));
}

bool needs_sort(const SparsePattern& pattern, EntryOrder order) {
  return !pattern.row_offsets || order.by_column ||
         (order.merges_members && pattern.members() != 1);
}

SortedEdges sort_entries(const SparsePattern& pattern, EntryOrder order, const SortedEdges& target,
                         const SortScratch& scratch, cudaStream_t stream) {
  if (target.edge_count == 0) return sort_labelled(target, scratch, stream);
  const Labeller labeller{target, order, static_cast<int>(pattern.rows()),
                          static_cast<int>(pattern.cols())};
  const bool sorts = needs_sort(pattern, order);
  if (sorts && suits_small_sort(pattern, target)) {
    small_sort(pattern, order.by_column, target, stream);
    return target;
  }
  if (pattern.row_offsets) {
    const auto flat_rows = static_cast<int>(pattern.members() * pattern.rows());
    const unsigned blocks =
        std::max<unsigned>(ceil_div(target.edge_count, kThreads / kWarpSize * kEntriesPerWarp),
                           sorts ? 1 : grid_for(flat_rows, 4 * kThreads));
    label_csr<<<blocks, kThreads, 0, stream>>>(
        IndexArray(*pattern.row_offsets), IndexArray(pattern.indices), flat_rows, labeller, !sorts);
  } else {
    label_coo<<<grid_for(target.edge_count, kThreads), kThreads, 0, stream>>>(
        IndexArray(pattern.indices), pattern.is_batch(), labeller);
  }
  check_launch("labelling the entries");
  return sorts ? sort_labelled(target, scratch, stream) : target;
}

void sort_entries_into(const SparsePattern& pattern, EntryOrder order, const SortedEdges& target,
                       const SortScratch& scratch, cudaStream_t stream) {
  move_edges(target, sort_entries(pattern, order, target, scratch, stream), stream);
}

}  // namespace backcheck::gpu
