// Sorts the rows by length, and measures how scattered the values are.
#include <cub/block/block_radix_sort.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include "common/numeric.cuh"
#include "common/status.hpp"
#include "walk/planned_rows.hpp"
#include "walk/schedule.hpp"
#include "walk/tuning.hpp"
#include "walk/winners.hpp"

namespace backcheck::gpu {
namespace {

using namespace walk_tuning;

constexpr int kThreads = 256;
constexpr int kMostSpans = 512;
constexpr int kWindowRows = 1 << kWindowRowsLog2;
constexpr int kShortTurn = kRowClasses - 1;

struct Classifier {
  const int* offsets;
  int longest_short;

  __device__ int count(int row) const { return offsets[row + 1] - offsets[row]; }
  __device__ int class_of(int row) const {
    return count(row) <= longest_short ? 0 : 32 - __clz(count(row) - 1);
  }
  /// Rises in the order in which the classes are walked.
  __device__ int turn_of(int row) const { return kRowClasses - 1 - class_of(row); }
};

/// A counting sort, in which each block has a span of whole windows.
struct Spans {
  int count;
  int rows;
  std::int64_t rows_each;

  static Spans of(int rows) {
    const std::int64_t each = ceil_div(ceil_div(rows, kWindowRows), kMostSpans) * kWindowRows;
    return {static_cast<int>(ceil_div(rows, each)), rows, each};
  }
  __device__ std::int64_t begin() const { return blockIdx.x * rows_each; }
  __device__ std::int64_t end() const { return min(begin() + rows_each, std::int64_t{rows}); }
};

__device__ void count_turns(const Classifier& classifier, const Spans& spans, int* span_counts) {
  __shared__ int counts[kRowClasses];
  if (threadIdx.x < kRowClasses) counts[threadIdx.x] = 0;
  __syncthreads();
  for (auto row = spans.begin() + threadIdx.x; row < spans.end(); row += blockDim.x) {
    atomicAdd(counts + classifier.turn_of(static_cast<int>(row)), 1);
  }
  __syncthreads();
  if (threadIdx.x < kRowClasses) {
    span_counts[blockIdx.x * kRowClasses + threadIdx.x] = counts[threadIdx.x];
  }
}

// Long rows by class; then short ones by window, and within it by length, so that the rows of a
// warp end together.
__global__ void __launch_bounds__(kWindowRows)
    write_tasks(Classifier classifier, Spans spans, const int* span_counts, RowTask* tasks,
                PlanCounters* counters) {
  constexpr int kLengths = (1 << kMaxShortRowLog2) / 4 + 1;
  constexpr unsigned kAbsent = kShortTurn + kLengths;
  static_assert(kAbsent < 64 && kWindowRows % kRowClasses == 0);
  using Sort = cub::BlockRadixSort<unsigned, kWindowRows, 1, int>;
  __shared__ Sort::TempStorage sorting;
  __shared__ int totals[kRowClasses], next[kRowClasses], first_in_window[kRowClasses];
  const int thread = threadIdx.x;
  if (thread < kRowClasses) totals[thread] = next[thread] = 0;
  __syncthreads();
  int all = 0;
  int earlier = 0;
  for (int i = thread; i < spans.count * kRowClasses; i += kWindowRows) {
    all += span_counts[i];
    earlier += i / kRowClasses < blockIdx.x ? span_counts[i] : 0;
  }
  atomicAdd(totals + thread % kRowClasses, all);
  atomicAdd(next + thread % kRowClasses, earlier);
  __syncthreads();
  if (thread < kRowClasses) {
    for (int turn = 0; turn < thread; ++turn) next[thread] += totals[turn];
    if (blockIdx.x == 0) counters->long_rows[kShortTurn - thread] = totals[thread];
  }

  for (std::int64_t window = spans.begin(); window < spans.end(); window += kWindowRows) {
    unsigned key[1] = {kAbsent};
    int row[1] = {0};
    if (window + thread < spans.end()) {
      row[0] = static_cast<int>(window + thread);
      key[0] = classifier.turn_of(row[0]);
      if (key[0] == kShortTurn) key[0] += kLengths - 1 - (classifier.count(row[0]) + 3) / 4;
    }
    if (thread < kRowClasses) first_in_window[thread] = kWindowRows;
    Sort(sorting).Sort(key, row, 0, 6);
    __syncthreads();
    const bool exists = key[0] != kAbsent;
    const int turn = min(static_cast<int>(key[0]), kShortTurn);
    if (exists) atomicMin(first_in_window + turn, thread);
    __syncthreads();
    if (exists) {
      tasks[next[turn] + thread - first_in_window[turn]] = {row[0], classifier.offsets[row[0]],
                                                            classifier.count(row[0])};
    }
    __syncthreads();
    if (exists) atomicAdd(next + turn, 1);
  }
}

__device__ void add_over_warp(int* counter, int count) {
  count = sum_over_lanes(count, 5);
  if (count > 0 && threadIdx.x % kWarpSize == 0) atomicAdd(counter, count);
}

__device__ unsigned rank_in_row(const SortedEdges& edges, int row, int edge) {
  const int begin = edges.offsets[row];
  const int count = edges.offsets[row + 1] - begin;
  if (count > kMostMaskedEntries) return kUnmaskedRank;
  const Link* first = edges.links + begin;
  const Link* found = thrust::lower_bound(thrust::seq, first, first + count, edge,
                                          [](Link link, int edge) { return link.edge < edge; });
  return found - first;
}

/// `visits`, if there are any, get each stored entry's position and turn. It counts the spans' rows
/// too, since a small plan's time is that of its launches.
__global__ void split_links(SortedEdges entries, Classifier classifier, Spans spans,
                            int* span_counts, int* neighbors, int* stored_at, Link* visits,
                            SortedEdges transposed, std::uint8_t* ranks, PlanCounters* counters) {
  if (blockIdx.x < spans.count) count_turns(classifier, spans, span_counts);
  bool moved = false;
  int jumps = 0;
  int unmasked = 0;
  for (auto i = thread_in_grid(); i < entries.edge_count; i += threads_in_grid()) {
    const auto [neighbor, stored] = entries.links[i];
    if (neighbors != nullptr) neighbors[i] = neighbor;
    if (stored_at != nullptr) stored_at[i] = stored;
    if (visits != nullptr) {
      visits[stored] = {static_cast<int>(i), classifier.turn_of(entries.rows[i])};
    }
    if (ranks != nullptr) {
      const unsigned rank = ranks[i] = rank_in_row(transposed, neighbor, stored);
      unmasked += rank == kUnmaskedRank;
    }
    jumps +=
        i >= kJumpEntries && abs(neighbor - entries.links[i - kJumpEntries].neighbor) > kNearRows;
    moved |= stored != i;
  }
  if (__any_sync(kFullWarp, moved) && threadIdx.x % kWarpSize == 0) atomicOr(&counters->moved, 1);
  add_over_warp(&counters->jumps, jumps);
  add_over_warp(&counters->unmasked, unmasked);
}

__global__ void count_far(const Link* visits, int count, PlanCounters* counters) {
  int far = 0;
  for (auto i = thread_in_grid() + 1; i < count; i += threads_in_grid()) {
    const auto [position, turn] = visits[i];
    const auto [last_position, last_turn] = visits[i - 1];
    far += turn != last_turn || abs(position - last_position) > kNearEntries;
  }
  add_over_warp(&counters->far, far);
}

}  // namespace

PlannedRows PlannedRows::carve(Carver& memory, const WalkSizes& sizes) {
  const int permuted = sizes.is_permuted ? sizes.entries : 0;
  return {memory.take<RowTask>(sizes.rows),
          memory.take<int>(sizes.entries),
          memory.take<int>(permuted),
          ValueRoutes::carve(memory, permuted),
          sizes.entries,
          sizes.rows};
}

PlannedRows PlannedRows::over(const SortedEdges& edges, Carver& memory) {
  const bool has_links = edges.links != nullptr;
  return {.tasks = memory.take<RowTask>(edges.row_count),
          .neighbors = has_links ? &edges.links->neighbor : nullptr,
          .stored_at = has_links ? &edges.links->edge : nullptr,
          .routes = ValueRoutes::carve(memory, edges.edge_count),
          .entry_count = edges.edge_count,
          .row_count = edges.row_count,
          .index_shift = 1};
}

PlanningScratch PlanningScratch::carve(Carver& memory, const WalkSizes& sizes) {
  return {memory.take<int>(kMostSpans * kRowClasses), SortScratch::carve(memory, sizes.entries)};
}

bool plan_rows(const SortedEdges& entries, PlannedRows& planned, const PlanningScratch& scratch,
               PlanCounters* counters, cudaStream_t stream, const SortedEdges& transposed) {
  const Spans spans = Spans::of(planned.row_count);
  const unsigned entry_blocks = grid_for(planned.entry_count, 8 * kThreads);
  const Classifier classifier{entries.offsets, longest_short_row(planned.entry_count)};
  Link* visits = planned.routes.exist() ? scratch.sort.links : nullptr;
  const bool copies = planned.index_shift == 0;
  split_links<<<std::max<unsigned>(entry_blocks, spans.count), kThreads, 0, stream>>>(
      entries, classifier, spans, scratch.span_counts, copies ? planned.neighbors : nullptr,
      copies ? planned.stored_at : nullptr, visits, transposed, planned.ranks, counters);
  check_launch("split_links");
  write_tasks<<<spans.count, kWindowRows, 0, stream>>>(classifier, spans, scratch.span_counts,
                                                       planned.tasks, counters);
  check_launch("write_tasks");
  if (visits == nullptr) return false;
  count_far<<<entry_blocks, kThreads, 0, stream>>>(visits, planned.entry_count, counters);
  check_launch("count_far");
  adopt(planned, read_back<PlanCounters>(counters, 0, stream));
  return planned.routes.exist();
}

void adopt(PlannedRows& planned, const PlanCounters& counters) {
  planned.census[0] = planned.row_count;
  for (int c = 1; c < kRowClasses; ++c) {
    planned.census[c] = counters.long_rows[c];
    planned.census[0] -= counters.long_rows[c];
  }
  planned.gathers_far = counters.jumps > planned.entry_count / 2;
  if (counters.moved == 0) planned.stored_at = nullptr;
  if (counters.moved == 0 || counters.far <= planned.entry_count / 2) planned.routes = {};
}

}  // namespace backcheck::gpu
