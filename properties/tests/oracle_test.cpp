#include <gtest/gtest.h>

#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/generators.hpp>
#include <backcheck/harness/judge.hpp>

#include "common/traced_product.hpp"
#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using Matrix = reference::Rows<Traced<double>>;

Matrix draw_traced(Draw& draw, ValueClass values, Eigen::Index rows, Eigen::Index cols) {
  const Tensor tensor =
      draw_values(draw, {DType::float16, {rows, cols}}, values, {draw.percent(50)});
  const double slack = draw.percent(50) ? 0 : 0.25;
  Matrix matrix(rows, cols);
  for (Eigen::Index i = 0; i < matrix.size(); ++i) {
    matrix.data()[i] = Traced<double>(static_cast<double>(tensor.get(i)));
    matrix.data()[i].slack = slack;
  }
  return matrix;
}

TEST(QuickProduct, LearnsWhatTheReferencesDoes) {
  Draw draw(1, "products");
  for (int trial = 0; trial < 200; ++trial) {
    const ValueClass values = draw_value_class(draw, DType::float16);
    const Matrix a = draw_traced(draw, values, 6, 9);
    const Matrix b = draw_traced(draw, values, 9, 7);
    const Matrix quick = quick_product(a, b);
    const Matrix plain = reference::product(a, b);
    for (Eigen::Index i = 0; i < plain.size(); ++i) {
      const Traced<double>& q = quick.data()[i];
      const Traced<double>& p = plain.data()[i];
      ASSERT_EQ(std::tuple(q.least, q.terms, q.last_bit, q.roundings, q.facts),
                std::tuple(p.least, p.terms, p.last_bit, p.roundings, p.facts));
      ASSERT_EQ(Expectation::class_of(q.value), Expectation::class_of(p.value));
      ASSERT_NEAR(q.magnitude, p.magnitude, 1e-14 * p.magnitude);
      ASSERT_NEAR(q.reach, p.reach, 1e-14 * p.reach);
      if (!std::isfinite(p.value)) continue;
      ASSERT_NEAR(q.value, p.value, 1e-14 * p.magnitude);
      ASSERT_NEAR(q.slack, p.slack, 1e-14 * p.slack);
    }
  }
}

Expectation first_of(const char* op, const Case& c, const char* arithmetic = "") {
  const auto expected =
      test_registry().find_operator(op).expect(c, parse_arithmetic(arithmetic)(c.dtype));
  return expected.at("out").elements.front();
}

TEST(Scalars, MayBeAppliedInFloat32OrUnrounded) {
  const auto difference = [](double alpha, double beta) {
    const auto one = [](Wide value) { return Tensor(DType::float32, {1, 1}, {value}); };
    return first_of("addmm", {DType::float32,
                              {{"x", one(1)}, {"y", one(1)}, {"input", one(-1)}},
                              {{"alpha", alpha}, {"beta", beta}},
                              {"out"}});
  };
  EXPECT_EQ(difference(1.5, 1).bound, 0);
  EXPECT_TRUE(admits(difference(1 + 1e-9, 1), DType::float32, 0));
  EXPECT_TRUE(admits(difference(1 + 1e-9, 1), DType::float32, 1e-9F));
  EXPECT_FALSE(admits(difference(1 + 1e-9, 1), DType::float32, 1e-6F));
}

TEST(Logarithms, FollowTheDeclaredArithmetic) {
  const auto admitted = [](DType dtype, Wide count, const char* arithmetic, Wide got) {
    const Case c{dtype, {{"x", Tensor(dtype, {1, 2}, {count, 0})}}, {}, {"out"}};
    return admits(first_of("cvm", c, arithmetic), dtype, got);
  };
  EXPECT_FALSE(admitted(DType::float16, 0x1p-12L, "", 0));
  EXPECT_TRUE(admitted(DType::float16, 0x1p-12L, "rounded_intermediates", 0));
  EXPECT_FALSE(admitted(DType::float32, 1e5L, "", HUGE_VALL));
  EXPECT_TRUE(admitted(DType::float32, 1e5L, "accumulator=float16", HUGE_VALL));
}

}  // namespace
}  // namespace backcheck::properties
