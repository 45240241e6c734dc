// What generated cases do not reach: the library's own errors, and paths that need millions of
// edges.
#include <algorithm>
#include <array>
#include <random>

#include <cuda_fp16.h>
#include <gmock/gmock.h>

#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::StartsWith;
using testing::ThrowsMessage;

TEST_F(OnGpu, APlanAndValidateNameTheFirstBadIndex) {
  const Graph graph{upload<std::int64_t>({0, 1, 2, -1}, int64, {4}),
                    upload<std::int64_t>({0, 1, 1LL << 32, 0}, int64, {4}), 3, 2};
  const auto names_it =
      ThrowsMessage<InvalidArgument>("dst_index[2]: expected an index in [0, 2), got 4294967296");
  EXPECT_THAT([&] { plan_for(graph); }, names_it);
  EXPECT_THAT([&] { validate(graph, allocate(MessagePassingPlan::bytes(graph).scratch), nullptr); },
              names_it);
}

TEST_F(OnGpu, AWrongPlanASmallWorkspaceOrAPendingErrorLeavesTheOutputAlone) {
  const TensorView ends = upload<int>({0, 1, 1}, int32, {3});
  const SendUeRecvArgs args{{upload<float>({1, 2}, float32, {2}), {}, ends, ends, MessageOp::copy},
                            upload<float>({7, 7}, float32, {2})};
  EXPECT_THAT([&] { send_ue_recv(args, plan_for({ends, ends, 2, 5}), allocate(1 << 20), nullptr); },
              ThrowsMessage<InvalidArgument>("plan: expected one for 3 edges from 2 rows to 2, got "
                                             "one for 3 edges from 2 rows to 5"));
  EXPECT_THAT([&] { send_ue_recv(args, allocate(workspace_bytes(args) - 1), nullptr); },
              ThrowsMessage<InvalidArgument>(StartsWith("workspace: expected at least")));
  const MessagePassingPlan plan = plan_for({ends, ends, 2, 2});
  EXPECT_NE(cudaSetDevice(-1), cudaSuccess);
  EXPECT_THAT([&] { send_ue_recv(args, plan, {}, nullptr); },
              ThrowsMessage<DeviceError>(StartsWith("an earlier CUDA call")));
  EXPECT_NE(cudaSetDevice(-1), cudaSuccess);
  EXPECT_THAT([&] { workspace_bytes(args); },
              ThrowsMessage<DeviceError>(StartsWith("an earlier CUDA call")));
  EXPECT_THAT(download<float>(args.out), testing::Each(7));

  send_ue_recv(args, allocate(workspace_bytes(args)), nullptr);
  EXPECT_THAT(download<float>(args.out), testing::ElementsAre(1, 4));
}

struct LargeCase {
  std::int64_t edges;
  std::int64_t heads;
  std::int64_t head_width;
  bool is_sorted;
};

/// x * y summed, with one y a head, in small integers so that every order gives the same sums.
/// Most edges leave one node and enter another, so their rows span thousands of blocks.
template <class T>
struct HubProblem : LargeCase {
  static constexpr int kNodes = 5003;
  std::vector<int> src, dst;
  std::vector<T> x, y, g;
  std::vector<float> out, x_grad, y_grad;

  explicit HubProblem(const LargeCase& sizes) : LargeCase(sizes) {
    std::minstd_rand random(edges);
    const auto values = [&](std::int64_t count) {
      const std::array<T, 4> few{T(-2.0F), T(-1.0F), T(1.0F), T(2.0F)};
      std::vector<T> drawn(count);
      for (T& value : drawn) value = few.at(random() / 7 % 4);
      return drawn;
    };
    for (std::int64_t k = 0; k < edges; ++k) {
      src.push_back(random() % 4 != 0 ? 77 : static_cast<int>(random() % kNodes));
      dst.push_back(random() % 4 != 0 ? 4000 : static_cast<int>(random() % kNodes));
    }
    if (is_sorted) std::ranges::sort(src);
    x = values(kNodes * width());
    g = values(kNodes * width());
    y = values(edges * heads);
    compute();
  }

  std::int64_t width() const { return heads * head_width; }

  void compute() {
    const std::vector<float> xs(x.begin(), x.end());
    const std::vector<float> gs(g.begin(), g.end());
    out = x_grad = std::vector<float>(x.size());
    y_grad.resize(y.size());
    for (std::int64_t i = 0; i < edges * heads; ++i) {
      const float weight = y[i];
      const std::int64_t from = src[i / heads] * width() + i % heads * head_width;
      const std::int64_t to = dst[i / heads] * width() + i % heads * head_width;
      for (std::int64_t f = 0; f < head_width; ++f) {
        out[to + f] += xs[from + f] * weight;
        x_grad[from + f] += gs[to + f] * weight;
        y_grad[i] += gs[to + f] * xs[from + f];
      }
    }
  }
};

class OnLargeGraphs : public OnGpu {
 protected:
  template <class T>
  void expect_equal(const TensorView& got, const std::vector<float>& exact, const char* name) {
    const auto values = download<T>(got);
    const auto wrong = std::ranges::mismatch(values, exact, [](T value, float wanted) {
      return static_cast<float>(value) == static_cast<float>(T(wanted));
    });
    EXPECT_EQ(wrong.in1 - values.begin(), std::ssize(values)) << name << " is wrong there";
  }

  template <class T>
  void check(DType dtype, const LargeCase& sizes) {
    const HubProblem<T> p(sizes);
    const Shape nodes{p.kNodes, p.heads, p.head_width};
    const Shape weights{p.edges, p.heads, 1};
    const Messages m{upload(p.x, dtype, nodes), upload(p.y, dtype, weights),
                     upload(p.src, int32, {p.edges}), upload(p.dst, int32, {p.edges}),
                     MessageOp::mul};
    const MessagePassingPlan plan = plan_for({m.src_index, m.dst_index, p.kNodes, p.kNodes});
    for (const bool planned : {true, false}) {
      const MutableTensorView x_grad = allocate(dtype, nodes);
      const MutableTensorView y_grad = allocate(dtype, weights);
      const SendUeRecvArgs forward{m, allocate(dtype, nodes)};
      const SendUeRecvGradArgs backward{
          .messages = m, .out_grad = upload(p.g, dtype, nodes), .x_grad = x_grad, .y_grad = y_grad};
      if (planned) {
        send_ue_recv(forward, plan, allocate(workspace_bytes_with_plan(forward)), nullptr);
        send_ue_recv_grad(backward, plan, allocate(workspace_bytes_with_plan(backward)), nullptr);
      } else {
        send_ue_recv(forward, allocate(workspace_bytes(forward)), nullptr);
        send_ue_recv_grad(backward, allocate(workspace_bytes(backward)), nullptr);
      }
      expect_equal<T>(forward.out, p.out, "out");
      expect_equal<T>(x_grad, p.x_grad, "x_grad");
      expect_equal<T>(y_grad, p.y_grad, "y_grad");
    }
  }
};

TEST_F(OnLargeGraphs, RoutedThroughThreeWindows) {
  check<float>(float32, {2'200'001, 8, 4, false});
}
TEST_F(OnLargeGraphs, RoutedWithOddHeads) { check<__half>(float16, {3'000'017, 3, 8, false}); }
TEST_F(OnLargeGraphs, RoutedWithNarrowLoads) { check<double>(float64, {2'100'000, 1, 35, false}); }
TEST_F(OnLargeGraphs, AlreadySorted) { check<float>(float32, {2'200'001, 2, 4, true}); }

TEST_F(OnGpu, OffsetsPassTwoToThe31) {
  constexpr std::int64_t kWidth = 4096;
  constexpr std::int64_t kEdges = (1LL << 31) / kWidth + 3;
  std::vector<int> dst(kEdges);
  dst.back() = 1;
  std::vector<__half> g(2 * kWidth, __half(1.0F));
  std::fill(g.begin() + kWidth, g.end(), __half(5.0F));
  const MutableTensorView y = allocate(float16, {kEdges, kWidth});
  const Messages m{upload(g, float16, {2, kWidth}), y,
                   upload(std::vector<int>(kEdges), int32, {kEdges}), upload(dst, int32, {kEdges})};

  // The gradient lands in y, which a sum of additions does not read; the forward then reads it.
  const SendUeRecvGradArgs backward{.messages = m, .out_grad = m.x, .y_grad = y};
  send_ue_recv_grad(backward, allocate(workspace_bytes(backward)), nullptr);
  const auto last_rows = download<__half>(y, (kEdges - 2) * kWidth);
  EXPECT_EQ(std::vector<float>(last_rows.begin(), last_rows.end()),
            std::vector<float>(g.begin(), g.end()));

  SendUeRecvArgs forward{m, allocate(float16, {2, kWidth})};
  forward.messages.reduce_op = ReduceOp::mean;
  send_ue_recv(forward, allocate(workspace_bytes(forward)), nullptr);
  const auto out = download<__half>(forward.out);
  EXPECT_EQ(static_cast<float>(out.front()), 2);
  EXPECT_EQ(static_cast<float>(out.back()), 6);
}

}  // namespace
}  // namespace backcheck::gpu
