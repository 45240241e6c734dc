// The harness fails a wrong kernel by each way of judging, and passes right ones.
#include <gmock/gmock.h>

#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/subprocess.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/testing/files.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using namespace std::chrono_literals;
using reports::Verdict;
using ::testing::AllOf;
using ::testing::HasSubstr;

const Operator& gradient() { return test_registry().find_operator("send_ue_recv_grad"); }
const Implementation& kernel(std::string_view name) {
  return test_registry().find_implementation(gradient(), name);
}

/// Without the pinned cases, so that the generators have to find the fault.
reports::Verification hunt(std::string_view name, VerifyOptions options = {},
                           std::string_view op = "send_ue_recv_grad") {
  Operator unpinned = test_registry().find_operator(op);
  unpinned.pinned.clear();
  options.diagnosis_budget = 0s;
  return verify(unpinned, test_registry().find_implementation(unpinned, name), options);
}

std::string report(std::string_view name, const VerifyOptions& options = {}) {
  return reports::render(hunt(name, options));
}

VerifyOptions only(const std::string& probe) { return {.checks = CheckChoice{false, {probe}}}; }

auto fails_with(const std::string& text) { return AllOf(HasSubstr(": FAILED\n"), HasSubstr(text)); }

/// Every edge goes from node 0 to node 0.
std::string replay_on_one_node(std::string_view name, std::int64_t edges, Wide y, Wide out_grad) {
  Case c{DType::float32,
         {{"x", Tensor(DType::float32, {1}, {1})},
          {"y", Tensor(DType::float32, {edges}, std::vector<Wide>(edges, y))},
          {"src_index", Tensor(DType::int32, {edges})},
          {"dst_index", Tensor(DType::int32, {edges})},
          {"out_grad", Tensor(DType::float32, {1}, {out_grad})}},
         {{"message_op", "mul"}, {"reduce_op", "sum"}},
         {"x_grad"}};
  gradient().complete(c);
  return reports::render(replay(gradient(), kernel(name), c, ""));
}

TEST(ExactCases, FindOneTermLostAmongAMillion) {
  EXPECT_THAT(replay_on_one_node("fault-31-drops-the-last-edge", 1'000'001, 1, 3),
              fails_with("x_grad[0]: got 3000000, expected 3000003, bound 0\n"));
}

TEST(BoundedCases, FindAnErrorThatAHandPickedToleranceWouldPass) {
  EXPECT_THAT(replay_on_one_node("fault-41-rounds-to-tf32", 3, 0.1L, 0.7L),
              fails_with("the error is larger than rounding can explain"));
}

TEST(Classes, FindASwallowedNan) {
  EXPECT_THAT(report("turns-nan-to-zero"), fails_with("got 0, expected nan"));
}

TEST(Generators, FindFaultsThatNeedTiesOrFullMantissas) {
  EXPECT_THAT(report("fault-06-ignores-the-tie-rule"), fails_with("values: "));
  EXPECT_THAT(report("fault-41-rounds-to-tf32"), fails_with("values: "));
}

TEST(FiniteDifferences, FindAWrongFormulaWithoutTheReferencesValues) {
  EXPECT_THAT(report("fault-04-loses-the-sign-of-sub", only("finite differences")),
              fails_with("finite differences: the gradient is not the slope of the forward"));
}

TEST(FiniteDifferences, JudgeTheReferenceToo) {
  Operator wrong = gradient();
  wrong.expect = [](const Case& c, const Arithmetic& arithmetic) {
    Expected expected = gradient().expect(c, arithmetic);
    for (Expectation& element : expected.begin()->second.elements) element.value *= 1.001L;
    return expected;
  };
  EXPECT_THAT(reports::render(verify(wrong, kernel("cpu"), only("finite differences"))),
              fails_with("the reference's gradient is not the slope"));
}

TEST(Laws, EachFindsAFaultOnItsOwn) {
  for (const auto& [fault, law] :
       {std::pair("adds-a-constant", "law of linearity"),
        std::pair("fault-31-drops-the-last-edge", "law of edge order"),
        std::pair("fault-10-skips-a-stretched-sum", "law of broadcasting"),
        std::pair("fault-63-needs-both-gradients", "law of output subsets")}) {
    EXPECT_THAT(report(fault, only(law)), fails_with(law + std::string(": ")));
  }
}

TEST(GuardBands, FindStrayWritesAndReads) {
  EXPECT_THAT(reports::render(hunt("fault-34-writes-the-padding", {}, "update_thor_gradient")),
              fails_with("guard bands: a write 0 bytes past the end of"));
  EXPECT_THAT(report("writes-before-the-workspace"),
              fails_with("a write 4 bytes before the start of the workspace"));
  EXPECT_THAT(report("reads-past-the-end"), fails_with("got nan"));
}

TEST(Poison, FindsAnOutputThatWasNotWritten) {
  EXPECT_THAT(report("fault-17-returns-with-no-edges"), fails_with("still holds the poison"));
}

TEST(Conduct, AChangedInputOddAlignmentAndVaryingBitsAreFound) {
  EXPECT_THAT(report("fault-55-scales-in-place"),
              fails_with("unchanged inputs: the input out_grad["));
  EXPECT_THAT(report("fault-53-assumes-alignment"), fails_with("values: "));
  EXPECT_THAT(
      report("fault-58-varies-its-order", {.jobs = 1, .checks = CheckChoice{true, {"repeat"}}}),
      fails_with("repeat: declared deterministic"));
}

TEST(Workers, ACrashIsShrunkLikeAnyOtherFault) {
  EXPECT_THAT(
      report("crashes-on-three-edges"),
      AllOf(fails_with("crash: the worker was ended by signal 11"), HasSubstr("[3] = [0, 0, 0]")));
}

TEST(Workers, AHangAndAnErrorAreFindings) {
  VerifyOptions options{.workers = {.patience = 1s}, .shrink_budget = 1s};
  options.where.add("reduce_op=max");
  EXPECT_THAT(reports::render(hunt("fault-50-spins-on-nan", options, "send_ue_recv")),
              fails_with("no result after 1 s"));
  EXPECT_THAT(reports::render(hunt("fault-18-launches-an-empty-grid", {}, "cvm_grad")),
              fails_with("error: invalid configuration"));
}

TEST(Verdicts, FlakyUnsupportedAndInconclusiveAreNotPasses) {
  EXPECT_EQ(hunt("skips-one-call-in-100", {.jobs = 1, .checks = CheckChoice{}}).verdict,
            Verdict::flaky);
  EXPECT_EQ(hunt("declines-all-but-float32", {.cases = 20, .dtypes = {DType::int32}}).verdict,
            Verdict::unsupported);
  VerifyOptions empty{.cases = 20};
  empty.where.add("nodes=0");
  EXPECT_EQ(hunt("cpu", empty).verdict, Verdict::inconclusive);
}

TEST(Shrinking, LeavesAFewValuesAndACaseThatReplays) {
  const testing::ScratchFolder folder;
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const auto failure =
        hunt("fault-04-loses-the-sign-of-sub", {.seed = seed, .case_folder = folder.path() / "a b"})
            .failure.value_or(reports::Failure());
    EXPECT_EQ(failure.replay_command, "backcheck replay '" + failure.case_file + "'");
    const SavedCase saved = read_case(failure.case_file, test_registry());
    EXPECT_LE(saved.c.input_elements(), 6) << failure.smallest_case;
    EXPECT_EQ(replay(*saved.op, kernel(saved.implementation), saved.c, "").verdict,
              Verdict::failed);
    EXPECT_EQ(replay(*saved.op, kernel("cpu"), saved.c, "").verdict, Verdict::passed);
  }
}

TEST(Shrinking, KeepsTheFailureIfTheDeviceGivesOut) {
  const testing::ScratchFolder folder;
  Implementation starts_once = kernel("fault-04-loses-the-sign-of-sub");
  starts_once.hosting.worker_command = {"sh", "-c", R"(mkdir "$0" 2>&- && exec "$@")",
                                        folder.path() / "started", this_program()};
  const auto verification =
      verify(gradient(), starts_once, {.jobs = 1, .case_folder = folder.path()});
  EXPECT_EQ(verification.verdict, Verdict::failed);
  const auto failure = verification.failure.value_or(reports::Failure());
  EXPECT_THAT(failure.diagnosis, ::testing::Contains(HasSubstr("nothing more could be run")));
  EXPECT_TRUE(std::filesystem::exists(failure.case_file));
}

TEST(CorrectKernels, RaiseNoAlarmInAnyOrderOrGrouping) {
  VerifyOptions options{.cases = 1000};
  options.where.add("message_op=mul,div");
  options.where.add("reduce_op=sum,mean");
  options.where.add("ties=split");
  for (const char* name : {"variant-reversed-fma", "variant-pairwise", "variant-shuffled"}) {
    EXPECT_THAT(report(name, options), HasSubstr(": PASSED, 1,000 cases"));
  }
}

}  // namespace
}  // namespace backcheck::properties
