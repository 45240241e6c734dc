#pragma once

#include <string>

#include <cuda_runtime_api.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/tensor_view.hpp>

namespace backcheck::gpu {

inline void check_status(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    throw DeviceError(std::string(action) + ": " + cudaGetErrorString(status));
  }
}

/// Call before the first write, or a launch would be blamed for it with the outputs half written.
inline void check_nothing_is_pending() {
  check_status(cudaGetLastError(), "an earlier CUDA call left an error");
}

inline void check_launch(const char* kernel) { check_status(cudaGetLastError(), kernel); }

inline void fill_bytes(void* data, int byte, std::size_t size, cudaStream_t stream) {
  if (size > 0) check_status(cudaMemsetAsync(data, byte, size, stream), "cudaMemsetAsync");
}

/// Waits for the stream.
template <class T>
T read_back(const void* array, std::int64_t position, cudaStream_t stream) {
  T value{};
  check_status(cudaMemcpyAsync(&value, static_cast<const T*>(array) + position, sizeof(T),
                               cudaMemcpyDeviceToHost, stream),
               "reading from the device");
  check_status(cudaStreamSynchronize(stream), "reading from the device");
  return value;
}

inline void clear(const MutableTensorView& view, cudaStream_t stream) {
  fill_bytes(view.data, 0, view.shape.elements() * size_of(view.dtype), stream);
}

}  // namespace backcheck::gpu
