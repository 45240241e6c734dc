// What addmm decides on the host. None of this needs a GPU.
#include <gmock/gmock.h>

#include <backcheck/cuda/addmm.hpp>

#include "addmm/column_sums.hpp"
#include "addmm/small_members.hpp"
#include "addmm/tall.hpp"

namespace backcheck::gpu::affine {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::IsEmpty;

AddmmGradArgs backward(DType dtype, const Shape& x, const Shape& y, const Shape& input = {}) {
  const AffineProduct product{{nullptr, dtype, input}, {nullptr, dtype, x}, {nullptr, dtype, y}};
  return {product,
          {nullptr, dtype, out_shape(product)},
          MutableTensorView{nullptr, dtype, input},
          MutableTensorView{nullptr, dtype, x},
          MutableTensorView{nullptr, dtype, y}};
}

GemmSeries series_of(const std::optional<Product>& product) {
  Carver memory;
  return {product.value_or(Product{}), memory};
}

bool is_tall(const AddmmGradArgs& args) {
  Carver memory;
  return plan_tall_pass(args, memory).has_value();
}

TEST(AddmmDispatch, MembersThatShareYBecomeRows) {
  const Batches batches(backward(float32, {2, 1, 3, 5, 7}, {1, 7, 11}).product);
  EXPECT_EQ(batches.m, 30);
  EXPECT_THAT(batches.axes, IsEmpty());
}

TEST(AddmmDispatch, NeighbouringAxesMergeIfTheyBroadcastAlike) {
  const Batches batches(backward(float32, {4, 2, 3, 1, 5, 7}, {2, 3, 6, 7, 11}).product);
  EXPECT_THAT(batches.axes, ElementsAre(BatchAxis{6, 0, 77, 55}, BatchAxis{6, 35, 462, 330},
                                        BatchAxis{4, 210, 0, 1980}));
}

TEST(AddmmDispatch, ASumOverMembersIsKeptInFloat32AndStartsEachCopyOnce) {
  // 4 MiB a copy, so 4 copies.
  const auto args = backward(bfloat16, {1024, 1024}, {10, 1024, 8});
  std::vector<std::pair<std::int64_t, double>> batches_and_betas;
  series_of(x_grad_product(args)).for_each_gemm([&](const Gemm& gemm) {
    EXPECT_TRUE(gemm.c_is_accumulator);
    batches_and_betas.emplace_back(gemm.batch, gemm.beta);
  });
  using testing::Pair;
  EXPECT_THAT(batches_and_betas, ElementsAre(Pair(4, 0), Pair(4, 1), Pair(2, 1)));
}

TEST(AddmmDispatch, TheWorkspaceStopsGrowingWithTheBatch) {
  const auto bytes = [](std::int64_t batch) {
    return workspace_bytes(backward(float16, {256, 256}, {batch, 256, 256}, {256}));
  };
  EXPECT_EQ(bytes(1000), bytes(1000000));
  EXPECT_LT(bytes(1000), 50 << 20);
  EXPECT_EQ(bytes(0), 0);
}

TEST(AddmmDispatch, ManyLaunchesOfSmallMembersBecomeOne) {
  const auto is_small = [](const Shape& x, const Shape& y) {
    return has_small_members(series_of(x_grad_product(backward(float32, x, y))));
  };
  EXPECT_TRUE(is_small({64, 1, 8, 8}, {1, 64, 8, 8}));
  EXPECT_FALSE(is_small({64, 1, 256, 256}, {1, 64, 256, 256}));
  EXPECT_FALSE(is_small({64, 8, 8}, {64, 8, 8}));
}

TEST(AddmmDispatch, TheTallPassTakesNarrowShapesThatShareY) {
  EXPECT_TRUE(is_tall(backward(float16, {100000, 128}, {128, 100})));
  EXPECT_TRUE(is_tall(backward(float32, {100, 1000, 50}, {50, 64})));
  EXPECT_FALSE(is_tall(backward(float16, {100000, 128}, {128, 129})));
  EXPECT_FALSE(is_tall(backward(float16, {2, 100000, 64}, {2, 64, 64})));
  EXPECT_FALSE(is_tall(backward(float64, {100000, 64}, {64, 64})));
  auto switched_off = backward(float16, {100000, 64}, {64, 64});
  switched_off.product.alpha = 0;
  EXPECT_FALSE(is_tall(switched_off));
}

TEST(AddmmDispatch, SlabsTakeSmallProductsAndThoseWithOneNarrowSide) {
  EXPECT_TRUE(is_tall(backward(float32, {100, 64}, {64, 768})));
  EXPECT_TRUE(is_tall(backward(float16, {100000, 129}, {129, 128})));
  EXPECT_TRUE(is_tall(backward(bfloat16, {300000, 602}, {602, 47})));
  EXPECT_FALSE(is_tall(backward(bfloat16, {4000, 512}, {512, 512})));
  // x_grad's partial sums would be half as large as out_grad.
  EXPECT_FALSE(is_tall(backward(bfloat16, {300000, 32}, {32, 4096})));
}

TEST(AddmmDispatch, TheTallPassHasNoWorkspaceForCublas) {
  // 12 slabs of x_grad, and y_grad with the bias's row from each of four tiles of rows.
  constexpr int kPartialBytes = 4 * (12 * 100 * 64 + 4 * 65 * 768);
  EXPECT_LT(workspace_bytes(backward(float32, {100, 64}, {64, 768}, {768})), kPartialBytes + 4096);
}

TEST(AddmmDispatch, FewerGradientsNeedMoreRowsForTheTallPass) {
  auto few_rows = backward(bfloat16, {100, 64}, {64, 64}, {64});
  auto many_rows = backward(bfloat16, {100000, 64}, {64, 64}, {64});
  EXPECT_TRUE(is_tall(few_rows));
  few_rows.y_grad.reset();
  many_rows.y_grad.reset();
  EXPECT_FALSE(is_tall(few_rows));
  EXPECT_TRUE(is_tall(many_rows));
  many_rows.input_grad.reset();
  EXPECT_FALSE(is_tall(many_rows));
}

TEST(AddmmDispatch, OnlyALongBiasGradientGetsAStreamOfItsOwn) {
  EXPECT_TRUE(hides_bias_grad(backward(bfloat16, {16384, 768}, {768, 3072}, {3072})));
  EXPECT_FALSE(hides_bias_grad(backward(bfloat16, {64, 4096}, {4096, 4096}, {4096})));
  EXPECT_FALSE(hides_bias_grad(backward(bfloat16, {16384, 768}, {768, 3072}, {16384, 1})));
  EXPECT_FALSE(hides_bias_grad(backward(bfloat16, {16384, 768}, {768, 0}, {0})));
}

TEST(AddmmDispatch, ACallThatTheHostBoundsStaysOnOneStream) {
  EXPECT_FALSE(hides_bias_grad(backward(float16, {16538, 1024}, {1024, 128}, {128})));
  EXPECT_FALSE(hides_bias_grad(backward(float32, {9226, 128}, {128, 256}, {256})));
  EXPECT_FALSE(hides_bias_grad(backward(float16, {16796, 100}, {100, 1024}, {1024})));
  EXPECT_TRUE(hides_bias_grad(backward(float32, {16796, 100}, {100, 1024}, {1024})));
}

TEST(AddmmDispatch, AColumnOfTheRowsLengthIsNoBias) {
  EXPECT_TRUE(is_bias(backward(float32, {8, 8}, {8, 8}, {1, 8}).product));
  EXPECT_FALSE(is_bias(backward(float32, {8, 8}, {8, 8}, {8, 1}).product));
}

TEST(AddmmDispatch, ASumSeparatesKeptFromSummedAxes) {
  const SumAxes axes({2, 3, 4, 5, 6}, {3, 4, 1, 6});
  EXPECT_TRUE(axes.keeps_innermost());
  EXPECT_EQ(axes.kept.rank, 2);
  EXPECT_EQ(axes.kept.offset(6 * 7 + 2), 30 * 7 + 2);
  EXPECT_EQ(axes.summed.count, 10);
  EXPECT_EQ(axes.summed.offset(5 + 3), 360 + 3 * 6);
}

}  // namespace
}  // namespace backcheck::gpu::affine
