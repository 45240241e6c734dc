#pragma once

#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include <backcheck/cuda/message_passing.hpp>

#include "common/status.hpp"

namespace backcheck::gpu {

/// Skips without a GPU, and owns the device memory that a test takes.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "no GPU";
  }

  /// Filled with NaN.
  DeviceBytes allocate(std::size_t bytes) {
    void* data = nullptr;
    check_status(cudaMalloc(&data, bytes), "cudaMalloc");
    memory_.emplace_back(data, cudaFree);
    fill_bytes(data, 0xff, bytes, nullptr);
    return {data, bytes};
  }

  MutableTensorView allocate(DType dtype, const Shape& shape) {
    return {allocate(shape.elements() * size_of(dtype)).data, dtype, shape};
  }

  template <class T>
  MutableTensorView upload(const std::vector<T>& values, DType dtype, const Shape& shape) {
    const MutableTensorView view = allocate(dtype, shape);
    check_status(
        cudaMemcpy(view.data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice),
        "upload");
    return view;
  }

  template <class T>
  static std::vector<T> download(const TensorView& view, std::int64_t first = 0) {
    std::vector<T> values(view.shape.elements() - first);
    check_status(cudaMemcpy(values.data(), static_cast<const T*>(view.data) + first,
                            values.size() * sizeof(T), cudaMemcpyDeviceToHost),
                 "download");
    return values;
  }

  MessagePassingPlan plan_for(const Graph& graph) {
    const PlanBytes bytes = MessagePassingPlan::bytes(graph);
    return {graph, allocate(bytes.storage), allocate(bytes.scratch), nullptr};
  }

 private:
  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace backcheck::gpu
