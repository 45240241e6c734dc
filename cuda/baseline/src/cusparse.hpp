// Owners of cuSPARSE's objects and of device memory.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include <cusparse.h>

#include <backcheck/cuda/device_bytes.hpp>

#include "common/status.hpp"

namespace backcheck::gpu::baseline {

/// Throws Unsupported where cuSPARSE declines, and DeviceError where it fails.
inline void check_sparse(cusparseStatus_t status, const char* action) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  const std::string message = std::string(action) + ": " + cusparseGetErrorString(status);
  if (status == CUSPARSE_STATUS_NOT_SUPPORTED || status == CUSPARSE_STATUS_INSUFFICIENT_RESOURCES) {
    throw Unsupported(message);
  }
  throw DeviceError(message);
}

template <auto kDestroy>
struct Destroyer {
  template <class T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};

template <class Pointer, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<kDestroy>>;

using SparseHandle = Owned<cusparseHandle_t, cusparseDestroy>;
using SparseDescriptor = Owned<cusparseSpMatDescr_t, cusparseDestroySpMat>;
using DenseDescriptor = Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat>;

/// Device memory, aligned to 256 bytes and never null.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t size) : size_(size) {
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, size == 0 ? 1 : size);
    if (status != cudaSuccess) cudaGetLastError();
    check_status(status, "cudaMalloc");
    data_.reset(data);
  }

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_.get());
  }
  std::size_t size() const { return size_; }
  DeviceBytes bytes() const { return {data_.get(), size_}; }

 private:
  Owned<void*, cudaFree> data_;
  std::size_t size_ = 0;
};

inline SparseHandle make_handle(cudaStream_t stream) {
  cusparseHandle_t created = nullptr;
  check_sparse(cusparseCreate(&created), "cusparseCreate");
  SparseHandle handle(created);
  check_sparse(cusparseSetStream(created, stream), "cusparseSetStream");
  return handle;
}

/// With int32 offsets and columns.
inline SparseDescriptor describe_csr(std::int64_t rows, std::int64_t cols, std::int64_t entries,
                                     int* offsets, int* columns, void* values,
                                     cudaDataType_t type) {
  cusparseSpMatDescr_t created = nullptr;
  check_sparse(
      cusparseCreateCsr(&created, rows, cols, entries, offsets, columns, values, CUSPARSE_INDEX_32I,
                        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type),
      "cusparseCreateCsr");
  return SparseDescriptor(created);
}

inline DenseDescriptor describe_dense(std::int64_t rows, std::int64_t cols, void* data,
                                      cudaDataType_t type, cusparseOrder_t order) {
  cusparseDnMatDescr_t created = nullptr;
  const std::int64_t stride = order == CUSPARSE_ORDER_ROW ? cols : rows;
  check_sparse(cusparseCreateDnMat(&created, rows, cols, stride, data, type, order),
               "cusparseCreateDnMat");
  return DenseDescriptor(created);
}

}  // namespace backcheck::gpu::baseline
