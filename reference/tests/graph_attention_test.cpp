// The reference, on cases that are small enough to work out by hand.
#include <array>
#include <cmath>

#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/graph_attention.hpp>
#include <backcheck/reference/kernels.hpp>

namespace backcheck::reference {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Numbers = std::vector<double>;

MutableTensorView view(Numbers& numbers, const Shape& shape) {
  return {numbers.data(), DType::float64, shape};
}

auto near(const Numbers& expected) { return Pointwise(DoubleNear(1e-15), expected); }

/// Two sources send to the first of two destinations. Their scores are 0 and log 3.
class Attention : public testing::Test {
 protected:
  void run_forward() {
    run(GraphAttentionArgs{inputs, view(out, {2, 1, 1}), view(row_max, {2, 1}),
                           view(row_sum, {2, 1}), view(attention, {2, 1})});
  }

  GraphAttentionGradArgs backward() {
    return {inputs,
            view(out, {2, 1, 1}),
            view(row_max, {2, 1}),
            view(row_sum, {2, 1}),
            view(out_grad, {2, 1, 1}),
            view(query_grad, {2, 1, 1}),
            view(key_grad, {2, 1, 1}),
            view(value_grad, {2, 1, 1})};
  }

  const double log3 = std::log(3.0);
  std::array<int, 2> src{0, 1}, dst{0, 0};
  Numbers query{1, 7}, key{0, log3}, value{4, 8}, out_grad{2, 9};
  Numbers out{1, 1}, row_max{1, 1}, row_sum{1, 1}, attention{1, 1};
  Numbers query_grad{1, 1}, key_grad{1, 1}, value_grad{1, 1};
  AttentionInputs inputs{view(query, {2, 1, 1}),
                         view(key, {2, 1, 1}),
                         view(value, {2, 1, 1}),
                         {src.data(), DType::int32, {2}},
                         {dst.data(), DType::int32, {2}}};
};

TEST_F(Attention, WeighsValuesByTheSoftmaxOfTheirScores) {
  run_forward();
  EXPECT_THAT(attention, near({0.25, 0.75}));
  EXPECT_THAT(out, near({7, 0}));
  EXPECT_THAT(row_max, ElementsAre(log3, -HUGE_VAL));
  EXPECT_THAT(row_sum, near({4.0 / 3, 0}));

  // The scores' gradients are 2 * (1/4) * (4 - 7) and 2 * (3/4) * (8 - 7).
  run(backward());
  EXPECT_THAT(value_grad, near({0.5, 1.5}));
  EXPECT_THAT(key_grad, Pointwise(DoubleNear(1e-14), Numbers{-1.5, 1.5}));
  EXPECT_THAT(query_grad, Pointwise(DoubleNear(1e-14), Numbers{1.5 * log3, 0}));
}

TEST_F(Attention, BendsAnAdditiveScoreBelowZero) {
  query[0] = 0;
  key = {-4 * log3, 0};
  inputs.key = view(key, {2, 1, 1});
  inputs.score = Score::additive;
  inputs.negative_slope = 0.25;
  run_forward();
  EXPECT_THAT(attention, near({0.25, 0.75}));
  run(backward());
  EXPECT_THAT(key_grad, Pointwise(DoubleNear(1e-14), Numbers{-1.5 / 4, 1.5 / 4}));
}

TEST_F(Attention, DoesNotReadAMaskedEdge) {
  Numbers bias{-HUGE_VAL, 0};
  inputs.bias = view(bias, {2, 1});
  key[0] = value[0] = NAN;
  run_forward();
  run(backward());
  EXPECT_THAT(out, ElementsAre(8, 0));
  EXPECT_THAT(value_grad, ElementsAre(0, 2));
  EXPECT_THAT(key_grad, ElementsAre(0, 0));
  EXPECT_THAT(query_grad, ElementsAre(0, 0));
}

TEST_F(Attention, RefusesAGradientOfAnAbsentInputBeforeItWrites) {
  GraphAttentionGradArgs args = backward();
  args.bias_grad = view(attention, {2, 1});
  EXPECT_THAT([&] { run(args); }, testing::ThrowsMessage<InvalidArgument>(
                                      "bias_grad: expected none without bias, got [2, 1]"));
  EXPECT_THAT(key_grad, ElementsAre(1, 1));
}

}  // namespace
}  // namespace backcheck::reference
