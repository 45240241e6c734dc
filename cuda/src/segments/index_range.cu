#include <backcheck/core/detail/checks.hpp>

#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/index_range.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr unsigned long long kNone = ~0ULL;

/// Puts bad indices after bad offsets.
constexpr unsigned long long kIndexRank = 1ULL << 62;

// Leaves the least of first + position * stride over the bad elements.
__global__ void find_bad_element(IndexArray array, std::int64_t count, std::int64_t limit,
                                 bool holds_offsets, unsigned long long first, unsigned stride,
                                 unsigned long long* slot) {
  for (auto k = thread_in_grid(); k < count; k += threads_in_grid()) {
    const std::int64_t value = array[k];
    const bool is_bad = holds_offsets ? (k == 0 ? value != 0 : value < array[k - 1]) ||
                                            (k == count - 1 && value != limit)
                                      : value < 0 || value >= limit;
    if (is_bad) atomicMin(slot, first + k * stride);
  }
}

std::int64_t read_index(const TensorView& indices, std::int64_t position, cudaStream_t stream) {
  return indices.dtype == DType::int64 ? read_back<std::int64_t>(indices.data, position, stream)
                                       : read_back<std::int32_t>(indices.data, position, stream);
}

}  // namespace

void require_in_range(std::span<const IndexRange> ranges, unsigned long long* slot,
                      cudaStream_t stream) {
  const auto arrays = static_cast<unsigned>(ranges.size());
  fill_bytes(slot, 0xff, sizeof(*slot), stream);
  for (unsigned array = 0; array < arrays; ++array) {
    const IndexRange& range = ranges[array];
    const std::int64_t count = range.indices.shape.elements();
    find_bad_element<<<grid_for(count, kThreads), kThreads, 0, stream>>>(
        IndexArray(range.indices), count, range.limit, range.holds_offsets,
        (range.holds_offsets ? 0 : kIndexRank) + array, arrays, slot);
    check_launch("find_bad_element");
  }
  const auto found = read_back<unsigned long long>(slot, 0, stream);
  if (found == kNone) return;

  const IndexRange& bad = ranges[found % kIndexRank % arrays];
  const auto position = static_cast<std::int64_t>(found % kIndexRank / arrays);
  const std::int64_t value = read_index(bad.indices, position, stream);
  if (!bad.holds_offsets)
    throw detail::index_out_of_range(bad.argument, position, value, bad.limit);
  const std::int64_t previous = position == 0 ? 0 : read_index(bad.indices, position - 1, stream);
  detail::require_offset(bad.argument,
                         {position, bad.indices.shape.elements(), previous, value, bad.limit});
}

}  // namespace backcheck::gpu
