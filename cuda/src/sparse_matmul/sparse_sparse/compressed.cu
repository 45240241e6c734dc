// Entries that are grouped by row, once stably sorted by column, are in the transpose's full order.
// So each orientation costs one radix sort over the bits of one axis, and sorted input saves one.
#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "sparse_matmul/sparse_sparse/factors.hpp"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 256;
constexpr int kUnsorted = 1;  ///< some row's columns fall or repeat
constexpr int kMoved = 2;     ///< some entry is stored elsewhere

unsigned grid_of(std::int64_t items) { return grid_for(items, 4 * kThreads); }

__global__ void find_disorder(SortedEdges edges, int* disorder) {
  int found = 0;
  for (auto k = thread_in_grid(); k < edges.edge_count; k += threads_in_grid()) {
    const Link link = edges.links[k];
    const bool follows = k > 0 && edges.rows[k - 1] == edges.rows[k];
    if (follows && edges.links[k - 1].neighbor >= link.neighbor) found |= kUnsorted;
    if (link.edge != k) found |= kMoved;
  }
  for (const int flag : {kUnsorted, kMoved}) {
    if (__syncthreads_or(found & flag) != 0 && threadIdx.x == 0) atomicOr(disorder, flag);
  }
}

__global__ void swap_axes(SortedEdges edges) {
  for (auto k = thread_in_grid(); k < edges.edge_count; k += threads_in_grid()) {
    const Link link = edges.links[k];
    edges.links[k] = {edges.rows[k], link.edge};
    edges.rows[k] = link.neighbor;
  }
}

__global__ void mark_firsts(SortedEdges edges, int* marks) {
  for (auto k = thread_in_grid(); k <= edges.edge_count; k += threads_in_grid()) {
    marks[k] = k == 0 || k == edges.edge_count || edges.rows[k - 1] != edges.rows[k] ||
               edges.links[k - 1].neighbor != edges.links[k].neighbor;
  }
}

/// `positions` counts the distinct entries before each edge, and is null if none repeats.
__global__ void merge_repeats(SortedEdges edges, const int* positions, Compressed matrix) {
  for (auto k = thread_in_grid(); k < edges.edge_count; k += threads_in_grid()) {
    const Link link = edges.links[k];
    if (matrix.sources != nullptr) matrix.sources[k] = link.edge;
    auto entry = k;
    if (positions != nullptr) {
      entry = positions[k];
      if (positions[k + 1] == entry) continue;
      matrix.firsts[entry] = static_cast<int>(k);
    }
    matrix.columns[entry] = link.neighbor;
    if (matrix.rows != nullptr) matrix.rows[entry] = edges.rows[k];
  }
  for (auto row = thread_in_grid(); row <= edges.row_count; row += threads_in_grid()) {
    const int offset = edges.offsets[row];
    matrix.offsets[row] = positions != nullptr ? positions[offset] : offset;
  }
  if (positions != nullptr && thread_in_grid() == 0) {
    matrix.firsts[positions[edges.edge_count]] = edges.edge_count;
  }
}

template <class T>
__global__ void gather_values(Compressed matrix, const T* __restrict__ stored,
                              T* __restrict__ ordered) {
  const int count = matrix.offsets[matrix.row_count];
  for (auto k = thread_in_grid(); k < count; k += threads_in_grid()) {
    if (matrix.firsts == nullptr) {
      ordered[k] = stored[matrix.sources[k]];
      continue;
    }
    T sum = 0;
    for (int repeat = matrix.firsts[k]; repeat < matrix.firsts[k + 1]; ++repeat) {
      sum += stored[matrix.sources[repeat]];
    }
    ordered[k] = sum;
  }
}

/// The edges and the spare arrays of their sort, which trade places.
class Sorter {
 public:
  Sorter(std::string_view argument, const SparsePattern& pattern, const CompressScratch& scratch,
         cudaStream_t stream)
      : edges_(scratch.edges), spare_(scratch.spare), stream_(stream) {
    adopt(sort_entries(argument, pattern, kByRow, edges_, spare_, stream_));
  }

  const SortedEdges& edges() const { return edges_; }

  void transpose(std::int64_t new_rows) {
    swap_axes<<<grid_of(edges_.edge_count), kThreads, 0, stream_>>>(edges_);
    check_launch("swap_axes");
    edges_.row_count = static_cast<int>(new_rows);
    adopt(sort_labelled(edges_, spare_, stream_));
  }

 private:
  void adopt(const SortedEdges& sorted) {
    if (sorted.rows != edges_.rows) spare_.rows = edges_.rows;
    if (sorted.links != edges_.links) spare_.links = edges_.links;
    edges_ = sorted;
  }

  SortedEdges edges_;
  SortScratch spare_;
  cudaStream_t stream_;
};

void store(const SortedEdges& edges, int disorder, const PrefixSums<int>& positions,
           Compressed& matrix, cudaStream_t stream) {
  const bool may_repeat = (disorder & kUnsorted) != 0;
  if (disorder == 0) matrix.sources = nullptr;
  if (may_repeat) {
    mark_firsts<<<grid_of(edges.edge_count), kThreads, 0, stream>>>(edges, positions.data);
    check_launch("mark_firsts");
    positions.scan(stream);
  } else {
    matrix.firsts = nullptr;
  }
  merge_repeats<<<grid_of(std::max(edges.edge_count, edges.row_count)), kThreads, 0, stream>>>(
      edges, may_repeat ? positions.data : nullptr, matrix);
  check_launch("merge_repeats");
}

}  // namespace

Compressed Compressed::carve(Carver& memory, const SparsePattern& pattern, bool transposed,
                             bool with_rows) {
  Carver unused;
  const SortedEdges sizes = carve_entries(unused, pattern, transposed ? kByColumn : kByRow);
  const std::size_t entries = sizes.edge_count;
  return {memory.take<int>(sizes.row_count + std::size_t{1}),
          memory.take<int>(entries),
          memory.take<int>(with_rows ? entries : 0),
          memory.take<int>(entries),
          memory.take<int>(entries + 1),
          sizes.row_count,
          sizes.edge_count};
}

CompressScratch CompressScratch::carve(Carver& memory, const SparsePattern& pattern) {
  // The offsets serve both axes.
  SortedEdges edges =
      carve_entries(memory, pattern, pattern.cols() > pattern.rows() ? kByColumn : kByRow);
  edges.row_count = static_cast<int>(pattern.members() * pattern.rows());
  return {edges, SortScratch::carve(memory, edges.edge_count),
          PrefixSums<int>::carve(memory, edges.edge_count), memory.take<int>(1)};
}

void compress(std::string_view argument, const SparsePattern& pattern, Orientations& wanted,
              const CompressScratch& scratch, bool may_wait, cudaStream_t stream) {
  Sorter sorter(argument, pattern, scratch, stream);
  int disorder = kUnsorted | kMoved;
  if (may_wait) {
    fill_bytes(scratch.disorder, 0, sizeof(int), stream);
    find_disorder<<<grid_of(pattern.entries()), kThreads, 0, stream>>>(sorter.edges(),
                                                                       scratch.disorder);
    check_launch("find_disorder");
    disorder = read_back<int>(scratch.disorder, 0, stream);
  }
  const auto keep = [&](std::optional<Compressed>& matrix, int flags) {
    if (matrix) store(sorter.edges(), flags, scratch.positions, *matrix, stream);
  };
  const bool is_sorted = (disorder & kUnsorted) == 0;
  if (is_sorted) keep(wanted.plain, disorder);
  if (is_sorted && !wanted.transposed) return;
  sorter.transpose(pattern.members() * pattern.cols());
  keep(wanted.transposed, disorder | kMoved);
  if (is_sorted || !wanted.plain) return;
  sorter.transpose(pattern.members() * pattern.rows());
  keep(wanted.plain, disorder);
}

const void* ordered_values(const Compressed& matrix, const TensorView& values, void* room,
                           cudaStream_t stream) {
  if (matrix.sources == nullptr) return values.data;
  with_value_type(values.dtype, [&]<class T>(std::type_identity<T>) {
    gather_values<<<grid_for(matrix.stored_count, kThreads), kThreads, 0, stream>>>(
        matrix, static_cast<const T*>(values.data), static_cast<T*>(room));
  });
  check_launch("gather_values");
  return room;
}

}  // namespace backcheck::gpu::sparse_sparse
