#include <backcheck/core/detail/checks.hpp>

#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/checked_indices.cuh"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr unsigned long long kNone = ~0ULL;

/// Puts bad indices after bad offsets.
constexpr unsigned long long kIndexRank = 1ULL << 62;

// Leaves the least of first + position * stride over the bad elements.
__global__ void find_bad_element(const __grid_constant__ CheckedIndices array,
                                 unsigned long long first, unsigned stride,
                                 unsigned long long* slot) {
  for (auto k = thread_in_grid(); k < array.count(); k += threads_in_grid()) {
    if (array.is_bad(k)) atomicMin(slot, first + k * stride);
  }
}

__global__ void check_indices(const __grid_constant__ CheckedIndices array) {
  array.check_each(thread_in_grid(), threads_in_grid());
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
        CheckedIndices(range), (range.holds_offsets ? 0 : kIndexRank) + array, arrays, slot);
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

void assert_in_range(std::span<const IndexRange> ranges, cudaStream_t stream) {
  for (const IndexRange& range : ranges) {
    const std::int64_t count = range.indices.shape.elements();
    if (count == 0) continue;
    check_indices<<<grid_for(count, 4 * kThreads), kThreads, 0, stream>>>(CheckedIndices(range));
    check_launch("check_indices");
  }
}

}  // namespace backcheck::gpu
