#include "sparse_matmul/sparse_sparse/dispatch.hpp"

#include <algorithm>
#include <limits>

namespace backcheck::gpu::sparse_sparse {
namespace {

/// A narrow key holds a column and a term's number, and its largest column marks padding.
int most_span(const SortShape& shape) {
  return shape.has_wide_keys ? std::numeric_limits<int>::max()
                             : static_cast<int>(~0U >> ceil_log2(shape.capacity()));
}

int threads_of(int bin) {
  return bin < kFirstRankedBin ? kSortShapes.at(bin).lanes : warps_of(bin) * kWarpSize;
}

/// Whether the kernel of `later` is right for every task of `bin`, and not much slower.
bool can_take(int later, int bin, int member_cols) {
  if (later >= kWideBin) return false;
  if (later >= kFirstRankedBin) {
    return bin >= kFirstRankedBin && (bin < kFirstDirectBin) == (later < kFirstDirectBin);
  }
  const SortShape& shape = kSortShapes.at(later);
  return shape.capacity() >= kSortShapes.at(bin).capacity() && member_cols <= most_span(shape);
}

}  // namespace

Dispatcher::Dispatcher(const Tuning& tuning, bool has_cuts)
    : tuning_(tuning), cost_per_entry_(has_cuts ? tuning.cost_of_cut : tuning.cost_of_search) {
  for (int bin = 0; bin < kFirstRankedBin; ++bin) {
    sort_capacity_[bin] = kSortShapes.at(bin).capacity();
    sort_span_[bin] = most_span(kSortShapes.at(bin));
  }
  for (int team = 0; team < kTeamSizes - 1; ++team) {
    most_cost_[team] = tuning.most_cost.at(team);
    window_[team] = tuning.warps.at(team) * tuning.words_per_warp * kWarpSize;
  }
}

int warps_of(int bin) {
  if (bin == kWideBin) return kTuning.warps.at(1);
  if (bin == kPooledBin) return kTuning.warps.back();
  return kTuning.warps.at((bin - kFirstRankedBin) % kTeamSizes);
}

int intersect_lanes_log2(int entries, int length) {
  const int for_length = ceil_log2(ceil_div(length, kTuning.intersect_per_lane));
  const int to_fill = ceil_log2(kTuning.least_intersect_threads / std::max(entries, 1));
  return std::clamp(std::max(for_length, to_fill), 1, 3);
}

std::vector<Launch> launches_for(std::span<const int> starts, int member_cols) {
  std::vector<Launch> launches;
  for (int bin = 0; bin < kBins; ++bin) {
    const int count = starts[bin + 1] - starts[bin];
    if (count == 0) continue;
    if (!launches.empty()) {
      Launch& last = launches.back();
      if (std::int64_t{last.count} * threads_of(bin) < kTuning.least_launch_threads &&
          can_take(bin, last.bin, member_cols)) {
        last = {bin, last.first, last.count + count};
        continue;
      }
    }
    launches.push_back({bin, starts[bin], count});
  }
  std::ranges::reverse(launches);
  return launches;
}

std::vector<Launch> with_places(const std::vector<Launch>& launches, DeviceBytes& spare) {
  std::vector<Launch> parts;
  for (const Launch& launch : launches) {
    const int capacity = launch.bin < kFirstRankedBin ? kSortShapes.at(launch.bin).capacity() : 0;
    int placed = 0;
    if (capacity >= kTuning.least_placed && capacity <= kTuning.most_placed) {
      const std::size_t task_bytes = capacity * sizeof(Place);
      placed = static_cast<int>(std::min<std::size_t>(launch.count, spare.size / task_bytes));
      if (placed > 0) {
        parts.push_back({launch.bin, launch.first, placed, static_cast<Place*>(spare.data)});
        spare = {static_cast<std::byte*>(spare.data) + placed * task_bytes,
                 spare.size - placed * task_bytes};
      }
    }
    if (placed < launch.count) {
      parts.push_back({launch.bin, launch.first + placed, launch.count - placed});
    }
  }
  return parts;
}

}  // namespace backcheck::gpu::sparse_sparse
