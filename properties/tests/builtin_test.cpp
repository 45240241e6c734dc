// The properties that `backcheck verify` runs, seeded and short, for everything that we ship.
#include <algorithm>
#include <set>

#include <gmock/gmock.h>

#include <backcheck/harness/verify.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/testing/files.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using Subject = std::pair<std::string, std::string>;

std::vector<Subject> shipped_subjects(bool needs_patterns) {
  const Registry registry = builtin_registry();
  std::vector<Subject> subjects;
  for (const Operator* op : registry.operators()) {
    if (needs_patterns && !op->takes_patterns) continue;
    for (const Implementation* implementation : registry.implementations(*op)) {
      subjects.emplace_back(op->name, implementation->name);
    }
  }
  return subjects;
}

class Properties : public ::testing::TestWithParam<Subject> {
 protected:
  static const Operator& op() { return test_registry().find_operator(GetParam().first); }
  static const Implementation& kernel() {
    return test_registry().find_implementation(op(), GetParam().second);
  }

  static void expect_pass(const VerifyOptions& options) {
    const auto result = verify(op(), kernel(), options);
    if (result.verdict == reports::Verdict::skipped) GTEST_SKIP() << result.reason;
    EXPECT_EQ(result.verdict, reports::Verdict::passed) << reports::render(result);
    if (options.pattern != nullptr) return;
    for (const std::string& probe : Examiner(op(), kernel(), *make_runner(kernel())).probes()) {
      EXPECT_TRUE(result.checks.contains(probe)) << probe;
    }
  }
};

/// The wide reference is judged by itself, so only its conduct and its laws are at stake.
TEST_P(Properties, HoldOnGeneratedCases) {
  expect_pass({.seed = 1, .cases = kernel().name == "reference" ? 100 : 500});
}

class PatternProperties : public Properties {};

TEST_P(PatternProperties, HoldOnARealMatrix) {
  const auto file = testing::public_data() / "graphs" / "karate.mtx";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << "no public data";
  const Pattern pattern = read_pattern(file);
  expect_pass({.seed = 1, .cases = 60, .pattern = &pattern});
}

std::string test_name(const ::testing::TestParamInfo<Subject>& subject) {
  std::string name = subject.param.first + "_on_" + subject.param.second;
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Shipped, Properties, ::testing::ValuesIn(shipped_subjects(false)),
                         test_name);
INSTANTIATE_TEST_SUITE_P(Shipped, PatternProperties, ::testing::ValuesIn(shipped_subjects(true)),
                         test_name);

TEST(Generators, ReachEveryClassThatTheyNameWithinTheDefaultBudget) {
  for (const Operator* op : test_registry().operators()) {
    const Implementation& cpu = test_registry().find_implementation(*op, "cpu");
    std::set<std::string> unreached(op->classes.begin(), op->classes.end());
    for (std::int64_t i = 0; i < VerifyOptions().cases && !unreached.empty(); ++i) {
      for (const std::string& name : case_of_run(*op, cpu, {}, i).classes) unreached.erase(name);
    }
    EXPECT_THAT(unreached, ::testing::IsEmpty()) << op->name;
  }
}

TEST(Generators, GiveALongRunADenseSidePast65535Tiles) {
  const Operator& op = test_registry().find_operator("matmul_csr_dense");
  const auto is_immense = [&](std::int64_t i) {
    const Shape shape = generate_case(op, {}, i).c.input("y").shape();
    return shape[shape.rank() - 1] > std::int64_t{65'535} * 128;
  };
  std::int64_t first = 0;
  while (first < 7003 && !is_immense(first)) ++first;
  EXPECT_GE(first, VerifyOptions().cases);
  EXPECT_LT(first, 7003);
}

TEST(Runs, JudgeTheSameCasesWhateverTheThreads) {
  const Operator& op = test_registry().find_operator("send_ue_recv_grad");
  const Implementation& cpu = test_registry().find_implementation(op, "cpu");
  const auto one = verify(op, cpu, {.seed = 5, .cases = 200, .jobs = 1});
  const auto three = verify(op, cpu, {.seed = 5, .cases = 200, .jobs = 3});
  EXPECT_EQ(one.classes, three.classes);
  EXPECT_EQ(one.checks, three.checks);
  EXPECT_EQ(one.total().elements, three.total().elements);
  EXPECT_NE(one.classes, verify(op, cpu, {.seed = 6, .cases = 200}).classes);
}

}  // namespace
}  // namespace backcheck::properties
