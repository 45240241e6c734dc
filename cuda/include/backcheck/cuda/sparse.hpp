#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/sparse.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

/// Throws InvalidArgument for the first offset that falls or ends wrongly, or the first index that
/// is out of range. `scratch` holds at least kValidateBytes. Waits for `stream`.
void validate(const SparsePattern& pattern, DeviceBytes scratch, cudaStream_t stream);

}  // namespace backcheck::gpu
