// A failure that does not repeat is blamed on another check only if that one fails dependably.
#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <backcheck/harness/verify.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using reports::Verdict;

using IsIdle = std::function<bool(const Call&)>;

bool has_strides(const Call& call) {
  return std::ranges::any_of(call.inputs,
                             [](const auto& input) { return !input.second.strides.empty(); });
}

/// The verdict and the check blamed, for a kernel that does nothing in its first call and in those
/// that `is_idle` picks. It runs in this process, so what `is_idle` remembers outlasts a restart.
std::pair<Verdict, std::string> outcome_of(const IsIdle& is_idle) {
  const Operator& op = test_registry().find_operator("send_ue_recv_grad");
  const Tensor values(DType::float32, {2}, {1, 2});
  const Tensor nodes(DType::int32, {2}, {0, 1});
  Case c{DType::float32,
         {{"x", values},
          {"y", values},
          {"src_index", nodes},
          {"dst_index", nodes},
          {"out_grad", values}},
         {{"message_op", "mul"}, {"reduce_op", "sum"}},
         {"x_grad"}};
  op.complete(c);

  Implementation kernel = test_registry().find_implementation(op, "cpu");
  std::atomic<bool> is_first = true;
  kernel.hosting.in_process = true;
  kernel.prepare = [&, correct = kernel.prepare](const Call& call) -> Launch {
    if (is_first.exchange(false) || is_idle(call)) return [] {};
    return correct(call);
  };
  VerifyOptions options{.jobs = 1};
  options.saved_cases = {{"the case", c}};
  options.shrink_budget = options.diagnosis_budget = std::chrono::seconds(0);
  const reports::Verification verification = verify(op, kernel, options);
  return {verification.verdict, verification.failure.value_or(reports::Failure()).finding.check};
}

TEST(Confirmation, TakesAnotherCheckThatFailsEveryTime) {
  EXPECT_EQ(outcome_of(has_strides), std::pair(Verdict::failed, std::string(kStridesCheck)));
}

TEST(Confirmation, IsNotOneFailureEachOfTwoChecks) {
  bool has_failed = false;
  const auto once_with_strides = [&](const Call& call) {
    return has_strides(call) && !std::exchange(has_failed, true);
  };
  EXPECT_EQ(outcome_of(once_with_strides), std::pair(Verdict::flaky, std::string(kValuesCheck)));
  EXPECT_TRUE(has_failed);
}

TEST(Confirmation, DoesNotBlameASecondCallerThatWasNotThere) {
  std::atomic<bool> has_rival = false;
  const auto beside_a_rival = [&, first_caller = std::this_thread::get_id()](const Call&) {
    if (std::this_thread::get_id() == first_caller) return has_rival.exchange(false);
    has_rival = true;
    return false;
  };
  EXPECT_EQ(outcome_of(beside_a_rival), std::pair(Verdict::flaky, std::string(kValuesCheck)));
}

}  // namespace
}  // namespace backcheck::properties
