// A call with no plan cannot throw for a bad index, since it does not wait. The index fails an
// assertion on the device, which prints the argument's name and ends the CUDA context. No memory
// outside the views is touched, and the next wait returns an error. `validate` throws instead.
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
