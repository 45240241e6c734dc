#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include "common/carver.hpp"

namespace backcheck::gpu::sparse_sparse {

/// Counts on the device that are turned, in place, into the sums of those before them.
template <class Count>
struct PrefixSums {
  Count* data = nullptr;  ///< [count + 1]; the last becomes the total
  std::int64_t count = 0;
  DeviceBytes scratch;

  static PrefixSums carve(Carver& memory, std::int64_t count);
  void scan(cudaStream_t stream) const;
};

}  // namespace backcheck::gpu::sparse_sparse
