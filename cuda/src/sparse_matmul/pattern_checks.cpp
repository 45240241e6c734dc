#include "sparse_matmul/pattern_checks.hpp"

#include <backcheck/core/detail/sparse_checks.hpp>

#include "common/carver.hpp"
#include "common/status.hpp"

namespace backcheck::gpu {

std::vector<IndexRange> ranges_of(std::string_view argument, const SparsePattern& pattern) {
  const std::string name = detail::indices_name(argument, pattern.format());
  const std::int64_t entries = pattern.entries();
  std::vector<IndexRange> ranges;
  ranges.reserve(3);
  if (pattern.row_offsets) {
    ranges.push_back({std::string(argument) + ".row_offsets", *pattern.row_offsets, entries, true});
    ranges.push_back({name, pattern.indices, pattern.cols()});
  } else {
    const DType dtype = pattern.indices.dtype;
    for (int axis = 0; axis < pattern.shape.rank(); ++axis) {
      const auto* row =
          static_cast<const std::byte*>(pattern.indices.data) + axis * entries * size_of(dtype);
      ranges.push_back(
          {name + "[" + std::to_string(axis) + "]", {row, dtype, {entries}}, pattern.shape[axis]});
    }
  }
  return ranges;
}

void require_contents(std::string_view argument, const SparsePattern& pattern,
                      unsigned long long* slot, cudaStream_t stream) {
  require_in_range(ranges_of(argument, pattern), slot, stream);
}

void validate(const SparsePattern& pattern, DeviceBytes scratch, cudaStream_t stream) {
  detail::require_pattern("pattern", pattern);
  detail::require_data("pattern", pattern);
  Carver memory(scratch);
  auto* slot = memory.take<unsigned long long>(1);
  memory.require_fit("scratch");
  check_nothing_is_pending();
  require_contents("pattern", pattern, slot, stream);
}

}  // namespace backcheck::gpu
