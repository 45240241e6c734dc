#include <cfloat>
#include <cmath>

#include <gtest/gtest.h>

#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/judge.hpp>

namespace backcheck::harness {
namespace {

using enum DType;
using T = Traced<double>;

constexpr Wide kU = 0x1p-24L;
constexpr double kInf = HUGE_VAL;

Expectation in_float32(const T& traced) { return expectation_of(traced, {float32}); }

T sum_of(std::int64_t count, const T& term) {
  T sum;
  for (std::int64_t i = 0; i < count; ++i) sum = sum + term;
  return sum;
}

std::string classes(const T& traced) {
  const Expectation e = in_float32(traced);
  std::string text = (e.classes & Expectation::kFinite) != 0 ? "finite " : "";
  for (const Wide special : {HUGE_VALL, -HUGE_VALL, Wide{NAN}}) {
    if (admits(e, float32, special)) text += to_text(float32, special) + " ";
  }
  return text;
}

TEST(Exactness, OneTermLostAmongAMillionFails) {
  const Expectation e = in_float32(sum_of(1'000'000, T(3.0)));
  EXPECT_EQ(e.bound, 0);
  EXPECT_TRUE(admits(e, float32, 3e6));
  EXPECT_FALSE(admits(e, float32, 3e6 - 3));
}

TEST(TensorCores, MayLoseATermBesideASubnormalOperand) {
  T subnormal(0x1p-24);
  const T small = T(0x1p-13) * T(0x1p-13);
  EXPECT_FALSE(admits(in_float32(subnormal * T(0x1p15) + small), float32, 0x1p-9L));
  subnormal.raise_to(0x1p-14);
  const Arithmetic tensor_cores = Arithmetic::with_tensor_cores(float16);
  EXPECT_TRUE(
      admits(expectation_of(subnormal * T(0x1p15) + small, tensor_cores), float32, 0x1p-9L));
}

TEST(TensorCores, AreExactForTwoBitsFewer) {
  const Arithmetic tensor_cores = Arithmetic::with_tensor_cores(bfloat16);
  EXPECT_EQ(expectation_of(T(0x1p22 - 2) + T(1.0), tensor_cores).bound, 0);
  EXPECT_GT(expectation_of(T(0x1p22) + T(1.0), tensor_cores).bound, 0);
  EXPECT_FALSE(Arithmetic::with_tensor_cores(float32).tensor_cores);
}

Expectation declared(const T& traced, const char* words, DType dtype = float32) {
  return expectation_of(traced, parse_arithmetic(words)(dtype));
}

TEST(Tf32, ChopsEachOperandAndIsExactWhereTheyFit) {
  const T most_lost(1 + 0x1p-10 - 0x1p-23);
  EXPECT_TRUE(admits(declared(most_lost * most_lost, "tf32"), float32, 1));
  EXPECT_FALSE(admits(declared(most_lost * most_lost, "tf32"), float32, 1 - 0x1p-14L));
  EXPECT_EQ(declared(sum_of(1000, T(2047.0) * T(2.0)), "tf32").bound, 0);
  EXPECT_TRUE(admits(declared(T(0x1p-140) * T(0x1p100), "tf32"), float32, 0));
}

TEST(Tf32, ChopsAProductThatIsAFactorAgain) {
  const Arithmetic tf32 = parse_arithmetic("tf32")(float32);
  const auto doubled = [&](double a) {
    return expectation_of(chopped_to_tf32(T(a) * T(3.0), tf32) * T(2.0), tf32);
  };
  EXPECT_EQ(doubled(5).bound, 0);
  EXPECT_TRUE(admits(doubled(1025), float32, 2 * 3074));
}

TEST(RoundedIntermediates, CostARoundingForEachProductAndNotForEachTerm) {
  const Expectation e =
      declared(sum_of(1000, T(255.0) * T(3.0)), "rounded_intermediates", bfloat16);
  EXPECT_TRUE(admits(e, float32, 1000 * 764));
  EXPECT_LT(e.bound, 0.01L * e.value);
  EXPECT_TRUE(
      admits(declared(T(300.0) * T(300.0), "rounded_intermediates", float16), float32, HUGE_VALL));
}

TEST(NarrowAccumulators, MayStallButAreExactWhileTheSumFits) {
  EXPECT_EQ(declared(sum_of(2047, T(1.0)), "accumulator=float16").bound, 0);
  EXPECT_TRUE(admits(declared(sum_of(5000, T(1.0)), "accumulator=float16"), float32, 2048));
  EXPECT_TRUE(admits(declared(sum_of(3'000'000, T(1.0)), "accumulator=bfloat16"), float32, 256));
}

TEST(NarrowAccumulators, TakeOperandsToZeroOrInfinityBeforeTheyMeet) {
  for (const T& product : {T(1e6) * T(1e-9), T(kInf) * T(1e-9)}) {
    EXPECT_TRUE(admits(declared(product, "accumulator=float16"), float32, NAN));
    EXPECT_FALSE(admits(declared(product, ""), float32, NAN));
  }
}

TEST(NarrowAccumulators, TakeAWholeDivisorToInfinityButNeverACount) {
  const auto admits_zero = [](const T& quotient, const char* words) {
    return admits(declared(quotient, words), float32, 0);
  };
  for (const T& quotient : {T(1.0) / T(1'048'575.0), T(1.0) / T(300.0) / T(300.0)}) {
    EXPECT_TRUE(admits_zero(quotient, "accumulator=float16"));
    EXPECT_FALSE(admits_zero(quotient, "accumulator=bfloat16"));
    EXPECT_FALSE(admits_zero(quotient, ""));
  }
  EXPECT_FALSE(admits_zero(T(1.0) / T(300.0), "accumulator=float16"));
  EXPECT_FALSE(admits_zero(T(1.0) / T(std::int64_t{1'048'575}), "accumulator=float16"));
  EXPECT_FALSE(admits_zero(T(0x1p-140) / T(3.0), ""));
}

TEST(WideAccumulators, StillLetProductsBeRoundedToFloat32) {
  const T term = T(double{0.1F}) * T(double{0.7F});
  const Expectation e = declared(sum_of(1000, term), "accumulator=float64");
  EXPECT_TRUE(admits(e, float64, 1000.0L * (0.1F * 0.7F)));
  EXPECT_LT(e.bound, 3 * kU * e.value);
}

TEST(StoredIntermediates, CostNothingWhereTheyAreRepresentable) {
  const auto times_three = [](double value, DType dtype) {
    return stored_as(T(value), dtype, {float32}) * T(3.0);
  };
  EXPECT_EQ(in_float32(times_three(256, bfloat16)).bound, 0);
  EXPECT_TRUE(admits(in_float32(times_three(257, bfloat16)), float32, 768));
  EXPECT_FALSE(admits(in_float32(times_three(257, bfloat16)), float32, 767));
  EXPECT_EQ(classes(times_three(60'000, float16)), "finite ");
  EXPECT_EQ(classes(times_three(70'000, float16)), "finite inf -inf nan ");
}

TEST(Classes, AnInfinityThatWasPulledOutMayAlsoGiveNan) {
  EXPECT_EQ(classes((T(2.0) + T(1.0)) * T(kInf)), "inf ");
  EXPECT_EQ(classes((T(2.0) + T(0.0)) * T(kInf)), "inf nan ");
}

TEST(Exactness, EndsWhereSomePartialSumWouldRound) {
  EXPECT_EQ(in_float32(T(0x1p24 - 2) + T(1.0)).bound, 0);
  EXPECT_GT(in_float32(T(0x1p24) + T(1.0) - T(0x1p24)).bound, 0);
  EXPECT_GT(expectation_of(sum_of(3000, T(1.0)), {float16}).bound, 0);
}

TEST(Exactness, AFullMantissaTimesAPowerOfTwoShowsADropToTf32) {
  const Expectation e = in_float32(T(1024.5) * T(4.0) / T(std::int64_t{8}));
  EXPECT_EQ(e.bound, 0);
  EXPECT_FALSE(admits(e, float32, 512));
}

TEST(Exactness, ADivisorOfThreeIsInexactSinceItsReciprocalIs) {
  EXPECT_GT(in_float32(T(6.0) / T(std::int64_t{3})).bound, 0);
}

TEST(Bound, IsTheGrowthOfRoundingTimesTheMagnitudes) {
  const T term = T(double{0.1F}) * T(double{0.7F});
  const Expectation e = in_float32(sum_of(50, term) - sum_of(50, term));
  const Wide wanted = std::expm1(101 * std::log1p(kU)) * 100 * term.value;
  EXPECT_GE(e.bound, wanted);
  EXPECT_LE(e.bound, wanted * 1.0001L);
}

TEST(Bound, AllowsTheOutputsRoundingAndNoMore) {
  const Expectation e{1.0002L, 1e-6L};
  EXPECT_TRUE(admits(e, float16, 1));
  EXPECT_FALSE(admits(e, float16, 1 + 0x1p-10L));
  EXPECT_FALSE(admits(e, float16, NAN));
  EXPECT_TRUE(admits({70000, 1}, float16, HUGE_VALL));
  EXPECT_FALSE(admits({70000, 1}, float16, 65504));
}

TEST(Bound, ScalesAnUnderflowByTheLaterFactors) {
  // (tiny * tiny) * huge is 0 in float32, and tiny * (tiny * huge) is not.
  const Expectation e = in_float32(T(0x1p-80) * T(0x1p-80) * T(0x1p100));
  EXPECT_TRUE(admits(e, float32, 0));
  EXPECT_TRUE(admits(e, float32, 0x1p-60));
  EXPECT_FALSE(admits(e, float32, 0x1p-40));
}

TEST(Bound, AllowsAFlushOnlyWhereItIsDeclared) {
  const T subnormals = T(0x1p-140) + T(0x1p-141);
  EXPECT_FALSE(admits(in_float32(subnormals), float32, 0));
  EXPECT_TRUE(admits(expectation_of(subnormals, {float32, true}), float32, 0));
}

TEST(Classes, AreThoseThatSomeOrderOrGroupingGives) {
  const T large(double{FLT_MAX});
  EXPECT_EQ(classes(T(1.0) + T(2.0)), "finite ");
  EXPECT_EQ(classes(large), "finite ");
  EXPECT_EQ(classes(large + large), "finite inf ");
  EXPECT_EQ(classes(large + large - large - large), "finite inf -inf nan ");
  EXPECT_EQ(classes(T(kInf) + T(1.0)), "inf ");
  EXPECT_EQ(classes(T(kInf) - T(kInf)), "nan ");
  EXPECT_EQ(classes(T(kInf) * T(0.0)), "nan ");
  EXPECT_EQ(classes(T(1.0) / T(-0.0)), "-inf ");
  EXPECT_EQ(classes(T(kInf) * T(2.0) + T(kInf) * T(-1.0)), "inf -inf nan ");
  EXPECT_EQ(classes(T(-kInf) / T(0.0) + T(4.0) / T(0.0)), "inf -inf nan ");
  EXPECT_EQ(classes(T(kInf) * T(-1.0) + T(double{NAN})), "nan ");
}

TEST(Judge, CountsAnElementWhoseBoundAdmitsZeroAsWeak) {
  const Expected expected{{"out", {{float32, {3}}, {{1, 0}, {1, 0.25L}, {1, 2}}}}};
  Tally tally;
  EXPECT_FALSE(judge(expected, {{"out", Tensor(float32, {3}, {1, 1.25L, 0})}}, tally));
  EXPECT_EQ(std::tuple(tally.elements, tally.exact, tally.weak), std::tuple(3, 1, 1));
}

}  // namespace
}  // namespace backcheck::harness
