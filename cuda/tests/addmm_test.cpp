// What generated cases do not reach: the library's own errors, and sums long enough to be split
// over the whole device or over several rounds of members.
#include <algorithm>
#include <array>

#include <cuda_bf16.h>
#include <gmock/gmock.h>

#include <backcheck/cuda/addmm.hpp>
#include <backcheck/cuda/baseline/addmm.hpp>

#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::StartsWith;
using testing::ThrowsMessage;

TEST_F(OnGpu, AddmmLeavesItsOutputsAloneAfterBadInput) {
  const TensorView ones = upload<float>({1, 1, 1, 1}, float32, {2, 2});
  const MutableTensorView bias_grad = upload<float>({7, 7}, float32, {2});
  AddmmGradArgs args{.product = {{nullptr, float32, {2}}, ones, ones},
                     .out_grad = ones,
                     .input_grad = bias_grad,
                     .y_grad = allocate(float32, {2, 2})};
  BlasContext context;
  const DeviceBytes workspace = allocate(workspace_bytes(args));
  const auto refuses = [&](const AddmmGradArgs& bad, DeviceBytes given, const char* message) {
    EXPECT_THAT([&] { addmm_grad(bad, context, given, nullptr); },
                ThrowsMessage<InvalidArgument>(StartsWith(message)));
  };
  refuses(args, {workspace.data, workspace.size - 1}, "workspace: expected at least");
  AddmmGradArgs bad = args;
  bad.product.input.shape = {3};
  refuses(bad, workspace, "input: expected a shape that broadcasts to [2, 2]");
  bad = args;
  bad.product.x.data = nullptr;
  refuses(bad, workspace, "x: ");
  EXPECT_THAT(download<float>(bias_grad), testing::Each(7));

  // Only x_grad reads y.
  args.product.y.data = nullptr;
  addmm_grad(args, context, workspace, nullptr);
  EXPECT_THAT(download<float>(bias_grad), testing::Each(2));
}

// Every product is 257 and every input 1. Rounding the product first gives 256. cuBLAS on Hopper
// does that with a beta of 1, and cuBLASLt's bias epilogue does with some unaligned shapes.
TEST_F(OnGpu, AddmmRoundsOnlyAfterItAddsInput) {
  using Numbers = std::vector<__nv_bfloat16>;
  BlasContext context;
  for (const auto& [m, k, n] : {std::array<std::int64_t, 3>{1, 8, 8},
                                {183, 127, 128},
                                {1000, 1001, 1003},
                                {1024, 1024, 1024}}) {
    Numbers y(k * n, 0.0F);
    std::fill_n(y.begin(), n, 256.0F);
    std::fill_n(y.begin() + n, n, 1.0F);
    AddmmArgs args{{upload(Numbers(m * n, 1.0F), bfloat16, {m, n}),
                    upload(Numbers(m * k, 1.0F), bfloat16, {m, k}), upload(y, bfloat16, {k, n})},
                   allocate(bfloat16, {m, n})};
    for (const Shape& input : {Shape{}, Shape{n}, Shape{m, n}}) {
      args.product.input.shape = input;
      clear(args.out, nullptr);
      addmm(args, context, allocate(workspace_bytes(args)), nullptr);
      EXPECT_TRUE(download<__nv_bfloat16>(args.out) == Numbers(m * n, 258.0F))
          << to_string(input) << " added to " << to_string(args.out.shape);
    }
  }
}

// On an H100, cuBLAS 13.0 splits this sum into 129 parts and gets it wrong.
TEST_F(OnGpu, AddmmCountsEveryTermOfASumThatNoSplitDivides) {
  using Numbers = std::vector<__nv_bfloat16>;
  constexpr std::int64_t kRows = 1 << 20;
  // All but the last row cancel, and only if each is counted once.
  Numbers x(kRows * 32, 1.0F);
  std::fill_n(x.begin(), kRows / 2 * 32, -1.0F);
  std::fill_n(x.end() - 32, 32, 2.0F);
  const MutableTensorView y_grad = allocate(bfloat16, {32, 32});
  const AddmmGradArgs args{.product = {{nullptr, bfloat16, {}},
                                       upload(x, bfloat16, {kRows, 32}),
                                       {nullptr, bfloat16, y_grad.shape}},
                           .out_grad = upload(Numbers(x.size(), 1.0F), bfloat16, {kRows, 32}),
                           .y_grad = y_grad};
  BlasContext context;
  const Numbers ones(y_grad.shape.elements(), 1.0F);
  addmm_grad(args, context, allocate(workspace_bytes(args)), nullptr);
  EXPECT_TRUE(download<__nv_bfloat16>(y_grad) == ones);
  clear(y_grad, nullptr);
  baseline::addmm_grad(args, context, allocate(baseline::workspace_bytes(args)), nullptr);
  EXPECT_TRUE(download<__nv_bfloat16>(y_grad) == ones);
}

/// Members of y, each with the same x. Values are small integers, so every order sums alike.
struct LongSums {
  std::int64_t members, m, k, n;
};

class AddmmOnGpu : public OnGpu, public testing::WithParamInterface<LongSums> {
 protected:
  static std::vector<float> integers(std::int64_t count) {
    std::vector<float> values(count);
    std::uint32_t state = count;
    for (float& value : values) value = static_cast<int>((state = state * 69069 + 1) >> 16) % 3 - 1;
    return values;
  }

  template <class T>
  void expect_exact_gradients(DType dtype) {
    const auto [members, m, k, n] = GetParam();
    const auto x = integers(m * k);
    const auto y = integers(members * k * n);
    const auto g = integers(members * m * n);
    std::vector<float> bias_grad(n), x_grad(x.size()), y_grad(y.size());
    for (std::int64_t row = 0; row < members * m; ++row) {
      for (std::int64_t j = 0; j < n; ++j) bias_grad[j] += g[row * n + j];
      for (std::int64_t i = 0; i < k; ++i) {
        const std::int64_t in_x = row % m * k + i;
        const std::int64_t in_y = (row / m * k + i) * n;
        for (std::int64_t j = 0; j < n; ++j) {
          x_grad[in_x] += g[row * n + j] * y[in_y + j];
          y_grad[in_y + j] += g[row * n + j] * x[in_x];
        }
      }
    }

    const auto stored = [](const std::vector<float>& v) {
      return std::vector<T>(v.begin(), v.end());
    };
    const MutableTensorView got_bias = allocate(dtype, {n});
    const MutableTensorView got_x = allocate(dtype, {m, k});
    const MutableTensorView got_y = allocate(dtype, {members, k, n});
    const AddmmGradArgs args{
        {got_bias, upload(stored(x), dtype, got_x.shape), upload(stored(y), dtype, got_y.shape)},
        upload(stored(g), dtype, {members, m, n}),
        got_bias,
        got_x,
        got_y};
    BlasContext context;
    addmm_grad(args, context, allocate(workspace_bytes(args)), nullptr);
    EXPECT_TRUE(download<T>(got_bias) == stored(bias_grad));
    EXPECT_TRUE(download<T>(got_x) == stored(x_grad));
    EXPECT_TRUE(download<T>(got_y) == stored(y_grad));
  }
};

TEST_P(AddmmOnGpu, LongSumsAreRoundedOnce) {
  expect_exact_gradients<float>(float32);
  expect_exact_gradients<__nv_bfloat16>(bfloat16);
}

INSTANTIATE_TEST_SUITE_P(, AddmmOnGpu,
                         testing::Values(LongSums{1, 30011, 128, 120}, LongSums{1, 200003, 23, 18},
                                         LongSums{1, 10007, 136, 264}, LongSums{1, 4099, 512, 512},
                                         LongSums{10, 1024, 1024, 8}, LongSums{70000, 3, 5, 7}));

}  // namespace
}  // namespace backcheck::gpu
