// Examples worked out on paper. Finite differences judge the reference in properties/.
#include <cmath>
#include <vector>

#include <gmock/gmock.h>

#include <backcheck/reference/message_passing.hpp>

namespace backcheck::reference {
namespace {

using testing::ElementsAre;
using testing::IsNan;

template <class T>
std::vector<T> flat(const Rows<T>& rows) {
  return {rows.data(), rows.data() + rows.size()};
}

/// Edges 0 -> 1, 2 -> 1, 2 -> 0 and 2 -> 1 again. Row 2 receives nothing.
template <class T>
struct Example {
  DType dtype;
  std::vector<T> x;
  std::vector<T> y;
  std::vector<T> out_grad;
  Shape x_row;
  Shape y_row;
  std::vector<std::int32_t> src{0, 2, 2, 2};
  std::vector<std::int32_t> dst{1, 1, 0, 1};

  Messages messages(MessageOp message_op, ReduceOp reduce_op) const {
    Messages m{{x.data(), dtype, x_row.stacked(3)},
               TensorView{y.data(), dtype, y_row.stacked(4)},
               {src.data(), DType::int32, {4}},
               {dst.data(), DType::int32, {4}},
               message_op,
               reduce_op};
    if (message_op == MessageOp::copy) m.y.reset();
    return m;
  }

  std::vector<T> forward(MessageOp message_op, ReduceOp reduce_op) const {
    return flat(send_ue_recv<T, T>(messages(message_op, reduce_op)).out);
  }

  std::pair<std::vector<T>, std::vector<T>> backward(MessageOp message_op, ReduceOp reduce_op,
                                                     Ties ties = Ties::all) const {
    const Messages m = messages(message_op, reduce_op);
    const auto [out, count] = send_ue_recv<T, T>(m);
    const auto result = send_ue_recv_grad<T, T>({m,
                                                 {out_grad.data(), dtype, out_shape(m)},
                                                 TensorView{out.data(), dtype, out_shape(m)},
                                                 TensorView{count.data(), DType::int64, {3}},
                                                 ties});
    return {flat(result.x_grad), flat(result.y_grad)};
  }
};

using enum MessageOp;
using enum ReduceOp;
using Pair = std::pair<std::vector<double>, std::vector<double>>;

Example<double> scalars() { return {DType::float64, {4, 7, 2}, {1, 2, 4, 0.5}, {5, 3, 9}, {}, {}}; }

TEST(Reference, ForwardOfEachMessageAndReduction) {
  EXPECT_THAT(scalars().forward(add, sum), ElementsAre(6, 11.5, 0));
  EXPECT_THAT(scalars().forward(sub, min), ElementsAre(-2, 0, 0));
  EXPECT_THAT(scalars().forward(mul, mean), ElementsAre(8, 3, 0));
  EXPECT_THAT(scalars().forward(div, max), ElementsAre(0.5, 4, 0));
  EXPECT_THAT(scalars().forward(copy, sum), ElementsAre(2, 8, 0));
}

TEST(Reference, BackwardOfEachMessage) {
  EXPECT_EQ(scalars().backward(add, sum), Pair({3, 0, 11}, {3, 3, 5, 3}));
  EXPECT_EQ(scalars().backward(sub, mean), Pair({1, 0, 7}, {-1, -1, -5, -1}));
  EXPECT_EQ(scalars().backward(mul, sum), Pair({3, 0, 27.5}, {12, 6, 10, 6}));
  EXPECT_EQ(scalars().backward(div, sum), Pair({3, 0, 8.75}, {-12, -1.5, -0.625, -24}));
  EXPECT_EQ(scalars().backward(copy, sum), Pair({3, 0, 11}, {}));
}

TEST(Reference, EachTieRule) {
  // The products into row 1 are 4, 4 and 1.
  EXPECT_EQ(scalars().backward(mul, max, Ties::all), Pair({3, 0, 26}, {12, 6, 10, 0}));
  EXPECT_EQ(scalars().backward(mul, max, Ties::split), Pair({1.5, 0, 23}, {6, 3, 10, 0}));
  EXPECT_EQ(scalars().backward(mul, max, Ties::first), Pair({3, 0, 20}, {12, 0, 10, 0}));
}

TEST(Reference, GradientsSumOverTheAxesThatWereStretched) {
  const Example<double> e{DType::float64,
                          {1, 2, 0, 0, 3, 4},
                          {1, 10, 0, 0, 2, 20, 0, 0},
                          {1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0},
                          {2, 1},
                          {2}};
  EXPECT_THAT(e.forward(mul, sum), ElementsAre(6, 60, 8, 80, 1, 10, 2, 20, 0, 0, 0, 0));
  EXPECT_EQ(e.backward(mul, sum), Pair({65, 87, 0, 0, 42, 86}, {19, 22, 43, 50, 15, 22, 43, 50}));
}

TEST(Reference, ANanMessageSpreadsAndNobodyWinsIt) {
  Example<double> e = scalars();
  e.y[1] = NAN;
  EXPECT_THAT(e.forward(add, max), ElementsAre(6, IsNan(), 0));
  EXPECT_EQ(e.backward(add, max), Pair({0, 0, 5}, {0, 0, 5, 0}));
}

TEST(Reference, ALoserGivesNothingBesideAnInfinity) {
  Example<double> e = scalars();
  e.out_grad[1] = HUGE_VAL;
  EXPECT_EQ(e.backward(add, max), Pair({HUGE_VAL, 0, 5}, {HUGE_VAL, 0, 5, 0}));
}

TEST(Reference, MessagesTieInTheStorageType) {
  using B = Eigen::bfloat16;
  // 256 + 0.5, 256 + 0.25 and 256 + 0 all round to 256.
  const Example<B> e{DType::bfloat16,
                     {B(256), B(0), B(256)},
                     {B(0.5F), B(0.25F), B(0), B(0)},
                     {B(5), B(3), B(9)},
                     {},
                     {}};
  EXPECT_THAT(e.backward(add, max).second, ElementsAre(B(3), B(3), B(5), B(3)));
}

TEST(Reference, IntegersWrapAndDivideEachTermTowardZero) {
  using I = Wrapping<std::int32_t>;
  const Example<I> e{DType::int32,
                     {I(INT32_MAX), I(0), I(-1)},
                     {I(1), I(2), I(3), I(4)},
                     {I(5), I(-4), I(9)},
                     {},
                     {}};
  EXPECT_THAT(e.forward(add, sum), ElementsAre(I(2), I(INT32_MIN + 4), I(0)));
  EXPECT_THAT(e.forward(add, mean), ElementsAre(I(2), I(-715827881), I(0)));
  // -4 * 2 / 3 + 5 * 3 / 1 + -4 * 4 / 3 = -2 + 15 - 5
  EXPECT_THAT(e.backward(mul, mean).first, ElementsAre(I(-1), I(0), I(8)));
}

}  // namespace
}  // namespace backcheck::reference
