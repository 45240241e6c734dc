// The gradient of a weighted sum over three edges, with a plan.
#include <iostream>
#include <memory>
#include <vector>

#include <backcheck/cuda/message_passing.hpp>

using namespace backcheck;

namespace {

class DeviceMemory {
 public:
  gpu::DeviceBytes allocate(std::size_t bytes) {
    void* data = nullptr;
    if (cudaMalloc(&data, bytes) != cudaSuccess) throw DeviceError("cudaMalloc failed");
    blocks_.emplace_back(data, cudaFree);
    return {data, bytes};
  }

  template <class T>
  MutableTensorView upload(DType dtype, const std::vector<T>& values) {
    const gpu::DeviceBytes bytes = allocate(values.size() * sizeof(T));
    cudaMemcpy(bytes.data, values.data(), bytes.size, cudaMemcpyHostToDevice);
    return {bytes.data, dtype, {std::ssize(values)}};
  }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

void print_gradient() {
  DeviceMemory memory;
  cudaStream_t stream = nullptr;
  const TensorView src = memory.upload<int>(DType::int32, {0, 1, 1});
  const TensorView dst = memory.upload<int>(DType::int32, {1, 1, 0});
  const TensorView x = memory.upload<float>(DType::float32, {1, 2});
  const TensorView y = memory.upload<float>(DType::float32, {2, 3, 4});
  const TensorView out_grad = memory.upload<float>(DType::float32, {10, 1});
  const MutableTensorView x_grad = memory.upload<float>(DType::float32, {0, 0});

  const gpu::Graph graph{src, dst, 2, 2};
  const gpu::PlanBytes bytes = gpu::MessagePassingPlan::bytes(graph);
  const gpu::MessagePassingPlan plan(graph, memory.allocate(bytes.storage),
                                     memory.allocate(bytes.scratch), stream);

  const SendUeRecvGradArgs args{.messages = {x, y, src, dst, MessageOp::mul, ReduceOp::sum},
                                .out_grad = out_grad,
                                .x_grad = x_grad};
  gpu::send_ue_recv_grad(args, plan, memory.allocate(gpu::workspace_bytes_with_plan(args)), stream);

  std::vector<float> result(2);
  cudaMemcpy(result.data(), x_grad.data, 2 * sizeof(float), cudaMemcpyDeviceToHost);
  std::cout << "x_grad = " << result[0] << ", " << result[1] << "\n";  // 2, 43
}

}  // namespace

int main() {
  try {
    print_gradient();
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
