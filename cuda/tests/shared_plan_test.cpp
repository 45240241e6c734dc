// One plan serves many threads at once, each with its own stream, workspace and outputs.
#include <barrier>
#include <functional>
#include <random>
#include <thread>

#include <backcheck/cuda/sparse_dense.hpp>

#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;

constexpr int kCallers = 8;
constexpr int kCalls = 50;
constexpr std::int64_t kNodes = 3001;
constexpr std::int64_t kEdges = 200'000;
constexpr std::int64_t kWidth = 40;

class SharedPlan : public OnGpu {
 protected:
  struct Caller {
    TensorView out_grad;
    MutableTensorView dense_grad;
    MutableTensorView edge_grad;
    DeviceBytes workspace;
  };
  using Gradient = std::function<void(const Caller&, cudaStream_t)>;

  /// Half of them are 7, so that one row spans many blocks.
  std::vector<int> nodes(std::int64_t count) {
    std::vector<int> drawn(count);
    for (int& node : drawn) node = random_() % 2 == 0 ? 7 : static_cast<int>(random_() % kNodes);
    return drawn;
  }

  TensorView values(const Shape& shape) {
    std::vector<float> drawn(shape.elements());
    for (float& value : drawn) value = std::normal_distribution<float>()(random_);
    return upload(drawn, float32, shape);
  }

  static std::vector<float> results(const Caller& caller) {
    std::vector<float> all = download<float>(caller.dense_grad);
    std::ranges::copy(download<float>(caller.edge_grad), std::back_inserter(all));
    return all;
  }

  void expect_the_bits_of_one_caller(const Gradient& gradient) {
    std::vector<Caller> callers(kCallers);
    std::vector<std::vector<float>> alone;
    for (Caller& caller : callers) {
      caller = {values({kNodes, kWidth}), allocate(float32, {kNodes, kWidth}),
                allocate(float32, {kEdges}), allocate(64 << 20)};
      gradient(caller, nullptr);
      alone.push_back(results(caller));
      fill_bytes(caller.dense_grad.data, 0xff, kNodes * kWidth * sizeof(float), nullptr);
      fill_bytes(caller.edge_grad.data, 0xff, kEdges * sizeof(float), nullptr);
    }
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    std::barrier start(kCallers);
    std::vector<std::jthread> threads(kCallers);
    for (int i = 0; i < kCallers; ++i) {
      threads[i] = std::jthread([&, i] {
        cudaStream_t stream = nullptr;
        EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
        start.arrive_and_wait();
        for (int call = 0; call < kCalls; ++call) gradient(callers[i], stream);
        EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
        cudaStreamDestroy(stream);
      });
    }
    threads.clear();
    for (int i = 0; i < kCallers; ++i) EXPECT_TRUE(results(callers[i]) == alone[i]) << i;
  }

 private:
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp): a test repeats
};

TEST_F(SharedPlan, OfAGraph) {
  const Graph graph{upload(nodes(kEdges), int32, {kEdges}), upload(nodes(kEdges), int32, {kEdges}),
                    kNodes, kNodes};
  const Messages messages{values({kNodes, kWidth}), values({kEdges}), graph.src_index,
                          graph.dst_index, MessageOp::mul};
  const MessagePassingPlan plan = plan_for(graph);
  expect_the_bits_of_one_caller([&](const Caller& own, cudaStream_t stream) {
    send_ue_recv_grad({.messages = messages,
                       .out_grad = own.out_grad,
                       .x_grad = own.dense_grad,
                       .y_grad = own.edge_grad},
                      plan, own.workspace, stream);
  });
}

TEST_F(SharedPlan, OfASparseMatrix) {
  const auto pattern =
      SparsePattern::coo({kNodes, kNodes}, upload(nodes(2 * kEdges), int32, {2, kEdges}));
  const SparseView x{pattern, values({kEdges})};
  const TensorView y = values({kNodes, kWidth});
  const PlanBytes bytes = SparsePlan::bytes(pattern);
  const SparsePlan plan(pattern, allocate(bytes.storage), allocate(bytes.scratch), nullptr);
  expect_the_bits_of_one_caller([&](const Caller& own, cudaStream_t stream) {
    matmul_coo_dense_grad({x, y, own.out_grad, own.edge_grad, own.dense_grad}, plan, own.workspace,
                          stream);
  });
}

}  // namespace
}  // namespace backcheck::gpu
