// Measure each row, cut the costly ones, sort the tasks by kernel, and count each task's entries.
#include <array>

#include "sparse_matmul/sparse_sparse/full_product.hpp"
#include "sparse_matmul/sparse_sparse/tiered_reduce.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 256;

// A task's key is its bin and then its weight, the heaviest first. Unused slots come last.
constexpr int kWeights = 8;
constexpr int kLightestCostLog2 = 13;
constexpr int kKeys = 256;
static_assert(kBins * kWeights < kKeys);

__device__ RowSize size_of_row(const int* offsets, std::int64_t row, const Reach& reach) {
  return {offsets[row + 1] - offsets[row], reach.terms,
          reach.high - static_cast<int>(~reach.inverted_low)};
}

__global__ void find_reaches(Compressed right, Reach* reaches) {
  for (auto row = thread_in_grid(); row < right.row_count; row += threads_in_grid()) {
    const int begin = right.offsets[row];
    const int end = right.offsets[row + 1];
    reaches[row] = begin == end ? Reach{}
                                : Reach{end - begin, ~static_cast<unsigned>(right.columns[begin]),
                                        right.columns[end - 1] + 1};
  }
}

struct MeasureRows {
  Compressed left;
  const Reach* right_rows;
  Reach* rows;

  struct Sum : Reach {
    __device__ void add(const Reach& other) {
      terms += other.terms;
      inverted_low = max(inverted_low, other.inverted_low);
      high = max(high, other.high);
    }
    __device__ Reach from_lane_xor(int mask) const {
      return {__shfl_xor_sync(kFullWarp, terms, mask),
              __shfl_xor_sync(kFullWarp, inverted_low, mask),
              __shfl_xor_sync(kFullWarp, high, mask)};
    }
  };

  struct Row {
    const int* columns;
    int length;
  };

  __device__ int count() const { return left.row_count; }
  __device__ Row open(int row) const {
    return {left.columns + left.offsets[row], left.offsets[row + 1] - left.offsets[row]};
  }
  __device__ Sum partial(const Row& row, int lane, int lanes) const {
    Sum sum{};
#pragma unroll 4
    for (std::int64_t k = lane; k < row.length; k += lanes) {
      const Reach reach = right_rows[row.columns[k]];
      sum.add(reach);
    }
    return sum;
  }
  __device__ void finish(int row, const Sum& sum) const { rows[row] = sum; }
};

/// What the kernels below know about the rows.
struct Rows {
  const int* offsets;
  const Reach* reaches;
  int count;
  Dispatcher dispatcher;
};

__global__ void add_divisible_costs(const __grid_constant__ Rows rows, unsigned long long* total) {
  for (auto row = thread_in_grid(); row < rows.count; row += threads_in_grid()) {
    const Reach reach = rows.reaches[row];
    if (reach.terms == 0) continue;
    const auto cost = rows.dispatcher.divisible_cost(size_of_row(rows.offsets, row, reach));
    if (cost > 0) atomicAdd(total, static_cast<unsigned long long>(cost));
  }
}

__global__ void count_parts(const __grid_constant__ Rows rows, const unsigned long long* total,
                            int extra_tasks, int* parts) {
  const auto part_cost = static_cast<std::int64_t>(*total / extra_tasks + 1);
  for (auto row = thread_in_grid(); row <= rows.count; row += threads_in_grid()) {
    const Reach reach = row < rows.count ? rows.reaches[row] : Reach{};
    parts[row] = reach.terms == 0
                     ? 0
                     : rows.dispatcher.parts(size_of_row(rows.offsets, row, reach), part_cost);
  }
}

/// Each task's link holds its row and its number in the result's order.
__global__ void label_tasks(const __grid_constant__ Rows rows, const int* first_tasks,
                            SortedEdges order) {
  for (auto row = thread_in_grid(); row < rows.count; row += threads_in_grid()) {
    const int first = first_tasks[row];
    const int parts = first_tasks[row + 1] - first;
    if (parts == 0) continue;
    const RowSize size = size_of_row(rows.offsets, row, rows.reaches[row]);
    const int bin = rows.dispatcher.bin(size);
    // Sorted rows stay in order, since neighbours often read the same rows of the right factor.
    const std::int64_t cost = bin < kFirstRankedBin ? 0 : rows.dispatcher.cost(size) / parts;
    const int weight = min(64 - __clzll(cost >> kLightestCostLog2), kWeights - 1);
    for (int task = first; task < first + parts; ++task) {
      order.rows[task] = bin * kWeights + kWeights - 1 - weight;
      order.links[task] = {static_cast<int>(row), task};
    }
  }
  for (auto k = first_tasks[rows.count] + thread_in_grid(); k < order.edge_count;
       k += threads_in_grid()) {
    order.rows[k] = kKeys - 1;
    order.links[k] = {};
  }
}

__global__ void write_tasks(const __grid_constant__ Rows rows, const int* first_tasks,
                            SortedEdges order, Cuts cuts, int member_cols, Task* tasks) {
  for (auto k = thread_in_grid(); k < first_tasks[rows.count]; k += threads_in_grid()) {
    const auto [row, number] = order.links[k];
    const Reach reach = rows.reaches[row];
    const int parts = first_tasks[row + 1] - first_tasks[row];
    const int part = number - first_tasks[row];
    const auto low = static_cast<int>(~reach.inverted_low);
    const int base = low / member_cols * member_cols;
    // Parts are made of whole cells where there are enough of those.
    const bool by_cell = cuts.positions != nullptr && order.rows[k] >= kFirstRankedBin * kWeights &&
                         (reach.high - low - 1) >> cuts.width_log2 >= max(parts - 1, 1);
    const int unit_log2 = by_cell ? cuts.width_log2 : 0;
    const std::int64_t first = (low - base) >> unit_log2;
    const std::int64_t units = ((reach.high - 1 - base) >> unit_log2) + 1 - first;
    const auto start_of = [&](int which) {
      const std::int64_t column = (first + units * which / parts) << unit_log2;
      return base + static_cast<int>(min(column, std::int64_t{member_cols}));
    };
    tasks[k] = {row,
                rows.offsets[row],
                rows.offsets[row + 1],
                start_of(part),
                start_of(part + 1),
                parts == 1,
                number};
  }
}

__global__ void place_tasks(const int* first_tasks, const std::int64_t* starts, int rows,
                            Task* tasks, std::int64_t* row_starts) {
  for (auto k = thread_in_grid(); k < first_tasks[rows]; k += threads_in_grid()) {
    tasks[k].start = starts[tasks[k].start];
  }
  for (auto row = thread_in_grid(); row <= rows; row += threads_in_grid()) {
    row_starts[row] = starts[first_tasks[row]];
  }
}

std::array<int, kBins + 1> read_bin_starts(const SortedEdges& order, cudaStream_t stream) {
  const auto offsets = read_back<std::array<int, kKeys>>(order.offsets, 0, stream);
  std::array<int, kBins + 1> starts{};
  for (int bin = 0; bin <= kBins; ++bin) starts.at(bin) = offsets.at(bin * kWeights);
  return starts;
}

}  // namespace

TaskList TaskList::carve(Carver& memory, const Compressed& left, const Compressed& right,
                         int member_cols) {
  const std::int64_t extra = std::clamp<std::int64_t>(
      std::int64_t{left.stored_count} + right.stored_count, 1, kTuning.extra_tasks);
  const int capacity = narrow_count("rows in the batch, and their parts", left.row_count + extra);
  return {memory.take<Task>(capacity),
          memory.take<std::int64_t>(left.row_count + std::size_t{1}),
          capacity,
          left.row_count,
          member_cols,
          Cuts::carve(memory, left, right, member_cols)};
}

TaskScratch TaskScratch::carve(Carver& memory, const TaskList& list, const Compressed& right) {
  return {memory.take<Reach>(right.row_count),
          memory.take<Reach>(list.rows),
          memory.take<unsigned long long>(1),
          PrefixSums<int>::carve(memory, list.rows),
          PrefixSums<std::int64_t>::carve(memory, list.capacity),
          SortedEdges::carve(memory, list.capacity, kKeys),
          SortScratch::carve(memory, list.capacity)};
}

void plan_tasks(const Compressed& left, const Compressed& right, TaskList& list, DeviceBytes& spare,
                const TaskScratch& scratch, cudaStream_t stream) {
  const unsigned blocks = grid_for(list.capacity, kThreads);
  const Rows rows{left.offsets, scratch.rows, list.rows,
                  Dispatcher(kTuning, list.cuts.positions != nullptr)};
  int* const first_tasks = scratch.first_tasks.data;

  find_reaches<<<grid_for(right.row_count, kThreads), kThreads, 0, stream>>>(right,
                                                                             scratch.right_rows);
  launch_in_tiers(MeasureRows{left, scratch.right_rows, scratch.rows}, list.rows,
                  kTuning.measure_lanes_log2, stream);
  fill_bytes(scratch.divisible_cost, 0, sizeof(*scratch.divisible_cost), stream);
  add_divisible_costs<<<blocks, kThreads, 0, stream>>>(rows, scratch.divisible_cost);
  count_parts<<<blocks, kThreads, 0, stream>>>(rows, scratch.divisible_cost,
                                               list.capacity - list.rows, first_tasks);
  check_launch("measuring the rows");
  scratch.first_tasks.scan(stream);

  label_tasks<<<blocks, kThreads, 0, stream>>>(rows, first_tasks, scratch.order);
  check_launch("label_tasks");
  const SortedEdges order = sort_labelled(scratch.order, scratch.sort, stream);
  write_tasks<<<blocks, kThreads, 0, stream>>>(rows, first_tasks, order, list.cuts,
                                               list.member_cols, list.tasks);
  check_launch("write_tasks");
  fill_bytes(scratch.starts.data, 0, (list.capacity + std::size_t{1}) * sizeof(std::int64_t),
             stream);
  list.launches =
      with_places(launches_for(read_bin_starts(order, stream), list.member_cols), spare);

  if (!list.launches.empty() && list.launches.front().bin >= kFirstRankedBin) {
    list.cuts.find(right, list.member_cols, stream);
  }
  count_entries(list, {Factor::of(left), Factor::of(right)}, scratch.starts.data, stream);
  scratch.starts.scan(stream);
  place_tasks<<<blocks, kThreads, 0, stream>>>(first_tasks, scratch.starts.data, list.rows,
                                               list.tasks, list.row_starts);
  check_launch("place_tasks");
  list.entries = read_back<std::int64_t>(list.row_starts, list.rows, stream);
}

}  // namespace backcheck::gpu::sparse_sparse
