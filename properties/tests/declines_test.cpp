#include <gmock/gmock.h>

#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using reports::Verdict;
using ::testing::AllOf;
using ::testing::HasSubstr;

reports::Verification run(const char* name, const VerifyOptions& options) {
  Operator op = test_registry().find_operator("send_ue_recv_grad");
  op.pinned.clear();
  return verify(op, test_registry().find_implementation(op, name), options);
}

TEST(DeclinedCases, AreReplacedUntilTheBudgetIsFilled) {
  const auto result = run("declines-all-but-float32", {.cases = 100});
  EXPECT_EQ(result.verdict, Verdict::passed);
  EXPECT_EQ(result.total().cases, 100);
  EXPECT_THAT(reports::render(result),
              AllOf(HasSubstr("such as: float32 only"), HasSubstr("never judged: bfloat16")));
}

TEST(DeclinedCases, LeaveTheirAttributesAndSizesInTheVerdict) {
  EXPECT_THAT(
      reports::render(run("declines-max-and-many-edges", {.cases = 200})),
      AllOf(HasSubstr("PASSED, 200 cases"), HasSubstr("reduce_op=max"), HasSubstr("edges above ")));
}

TEST(DeclinedCases, ShowThatOnlyWholeVectorsAreTaken) {
  EXPECT_THAT(reports::render(run("declines-odd-counts", {.cases = 50})),
              HasSubstr("edges % 8=nonzero"));
}

TEST(DeclinedCases, AreTheSameWhateverTheThreads) {
  const auto one = run("declines-max-and-many-edges", {.cases = 100, .jobs = 1});
  const auto three = run("declines-max-and-many-edges", {.cases = 100, .jobs = 3});
  EXPECT_EQ(one.classes, three.classes);
  EXPECT_EQ(one.total().unsupported, three.total().unsupported);
}

TEST(DeclinedCases, MakeARunInconclusiveIfTooFewOthersCanBeFound) {
  EXPECT_EQ(run("declines-all-but-13-edges", {.cases = 100}).verdict, Verdict::inconclusive);
}

TEST(DeclinedCases, DoNotFillABudgetOfTime) {
  const VerifyOptions timed{.cases = INT64_MAX, .time = std::chrono::seconds(2)};
  EXPECT_NE(run("declines-all-but-13-edges", timed).verdict, Verdict::passed);
}

TEST(DeclinedCases, OfANamedTypeMakeARunInconclusive) {
  const VerifyOptions named{.cases = 20, .dtypes = {DType::float32, DType::float64}};
  EXPECT_EQ(run("declines-all-but-float32", named).verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace backcheck::properties
