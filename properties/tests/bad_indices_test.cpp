#include <gmock/gmock.h>

#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string report(const char* name, bool checks_indices = true) {
  const Operator& op = test_registry().find_operator("send_ue_recv_grad");
  Implementation kernel = test_registry().find_implementation(op, name);
  kernel.habits.checks_indices = checks_indices;
  return reports::render(verify(op, kernel, {.cases = 60, .diagnosis_budget = 0s}));
}

TEST(BadIndices, AreGivenOnlyToAKernelThatSaysItChecksThem) {
  EXPECT_THAT(report("checks-indices"), AllOf(HasSubstr("PASSED"), HasSubstr("bad indices ")));
  EXPECT_THAT(report("checks-low-words", false),
              AllOf(HasSubstr("PASSED"), Not(HasSubstr("bad indices"))));
}

TEST(BadIndices, MustBeJudgedAtTheirFullWidth) {
  EXPECT_THAT(report("checks-low-words"), AllOf(HasSubstr("FAILED"), HasSubstr("set to 42949672"),
                                                HasSubstr("the call ended with no error")));
}

TEST(BadIndices, GoIntoCasesThatTheKernelTakes) {
  EXPECT_THAT(report("declines-small-graphs"), HasSubstr("the call ended with no error"));
}

TEST(BadIndices, MustBeNamed) {
  EXPECT_THAT(report("checks-indices-and-names-none"),
              AllOf(HasSubstr("FAILED"), HasSubstr("the error does not name src_index")));
}

}  // namespace
}  // namespace backcheck::properties
