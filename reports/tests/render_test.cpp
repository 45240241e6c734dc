#include <gmock/gmock.h>

#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

using testing::HasSubstr;

Verification failed() {
  return {.op = "op",
          .implementation = "cuda",
          .verdict = Verdict::failed,
          .failure =
              Failure{{"values", "a <b> & \"c\"", WrongElement{"x_grad", {1, 0}, "0", "2", "0.5"}},
                      "case 3 of seed 7",
                      12,
                      "x: float32 [1] = [1]\n",
                      "a.npz",
                      "backcheck replay a.npz"}};
}

Verification skipped() { return {.op = "op", .implementation = "cuda", .reason = "no GPU"}; }

TEST(Terminal, AFailureShowsTheElementTheCaseAndTheReplay) {
  EXPECT_EQ(render(failed()),
            "op on cuda: FAILED\n"
            "  values: a <b> & \"c\"\n"
            "  x_grad[1, 0]: got 0, expected 2, bound 0.5\n"
            "  case 3 of seed 7, shrunk in 12 steps to:\n"
            "    x: float32 [1] = [1]\n"
            "  replay: backcheck replay a.npz\n");
}

TEST(Terminal, APassShowsWhatWasAndWasNotJudged) {
  const Verification v{.op = "op",
                       .implementation = "cpu",
                       .verdict = Verdict::passed,
                       .seed = 7,
                       .seconds = 0.5,
                       .dtypes = {{"float32", {2000, 0, 10000, 5000, 10}}},
                       .arithmetic = {{"float32", "sums in float32"}},
                       .checks = {{"values", 2000}},
                       .checks_not_run = {"repeat"},
                       .classes = {{"no edges", 0}, {"ties", 4}}};
  EXPECT_EQ(render(v),
            "op on cpu: PASSED, 2,000 cases in 0.5 s, 4,000 a second, seed 7\n"
            "  type         cases  working        elements   exact    weak  arithmetic\n"
            "  float32      2,000        0          10,000   50.0%    0.1%  sums in float32\n"
            "  checks: values 2,000\n"
            "  not run: repeat\n"
            "  not reached: no edges\n");
}

TEST(Terminal, SkippedIsNeverCountedAsPassed) {
  EXPECT_EQ(render(skipped()), "op on cuda: SKIPPED (no GPU)\n");
  EXPECT_EQ(render_summary(std::vector{skipped()}), "verdict: 0 passed, 0 failed, 1 skipped\n");
}

TEST(Terminal, RatiosAreGeometricMeansOfMedians) {
  const auto row = [](double ours, double peer) {
    return Measurement{.suite = "s",
                       .op = "op",
                       .dtype = "t",
                       .timings = {{.name = "cuda", .samples_us = {ours, ours, 1e6}},
                                   {.name = "peer", .is_peer = true, .samples_us = {peer}}}};
  };
  EXPECT_THAT(render_ratios(std::vector{row(10, 20), row(10, 80)}),
              HasSubstr("4.00x in geometric mean of 2, at least 2.00x"));
}

TEST(JUnit, CountsEachVerdictAndKeepsMessagesAsText) {
  const std::string xml = render_junit({.verifications = {failed(), skipped()}});
  EXPECT_THAT(xml, HasSubstr(R"(tests="2" failures="1" skipped="1")"));
  EXPECT_THAT(xml, HasSubstr(R"(message="a &lt;b&gt; &amp; &quot;c&quot;")"));
}

}  // namespace
}  // namespace backcheck::reports
