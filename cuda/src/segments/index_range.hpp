// Checks of the contents of index arrays.
#pragma once

#include <span>
#include <string>

#include <cuda_runtime_api.h>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck::gpu {

/// Every index is in [0, limit), or else the array's offsets run from 0 to `limit` and never fall.
struct IndexRange {
  std::string argument;
  TensorView indices;
  std::int64_t limit;
  bool holds_offsets = false;
};

/// Throws InvalidArgument for the first offset that is wrong, or else the first index. `slot` is
/// device scratch. Waits for the stream, once.
void require_in_range(std::span<const IndexRange> ranges, unsigned long long* slot,
                      cudaStream_t stream);

/// The same check as an assertion on the device, for arrays that no kernel of the call reads.
void assert_in_range(std::span<const IndexRange> ranges, cudaStream_t stream);

}  // namespace backcheck::gpu
