// Tuned click features. All views are of device memory.
//
// cvm and cvm_grad only enqueue work on `stream`: they do not allocate, synchronise or keep state,
// and need no workspace, so they can be captured in a graph and called from many threads. The
// output must not overlap an input. Columns that are copied keep their bits.
//
// Bad arguments throw InvalidArgument before anything is written. A failed launch throws
// DeviceError. So does an error that an earlier CUDA call left pending, before anything is written.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/cvm.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

void cvm(const CvmArgs& args, cudaStream_t stream);

/// A bad `lod` fails an assertion on the device, as a bad index does in
/// <backcheck/cuda/sparse.hpp>.
void cvm_grad(const CvmGradArgs& args, cudaStream_t stream);

/// Throws InvalidArgument for the first offset of `lod` that falls, or starts or ends wrongly. It
/// reads no other data. `scratch` holds at least kValidateBytes. Waits for `stream`.
void validate(const CvmGradArgs& args, DeviceBytes scratch, cudaStream_t stream);

}  // namespace backcheck::gpu
