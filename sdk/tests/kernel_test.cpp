// A callable is judged in this process, as a user's test would have it.
#include <csignal>

#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <backcheck/gtest.hpp>
#include <backcheck/testing/files.hpp>

namespace backcheck {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// The gradient by y of CSR times dense, added to zeros. `lost` entries of each row are left out.
void y_grad(const Arguments& call, int lost) {
  if (call.has("x_grad.values") || call.shape("x").size() != 2)
    throw Unsupported("2-D y_grad only");
  const auto* offsets = call.input<std::int32_t>("x.row_offsets");
  const auto* cols = call.input<std::int32_t>("x.col_indices");
  const auto* values = call.input<float>("x.values");
  const auto* out_grad = call.input<float>("out_grad");
  auto* result = call.output<float>("y_grad");
  const std::int64_t rows = call.shape("x")[0];
  const std::int64_t width = call.shape("y").back();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t k = offsets[row] + lost; k < offsets[row + 1]; ++k) {
      for (std::int64_t n = 0; n < width; ++n) {
        result[cols[k] * width + n] += values[k] * out_grad[row * width + n];
      }
    }
  }
}

Kernel kernel(int lost = 0, const std::string& habits = "zeroed_outputs") {
  return {.op = "matmul_csr_dense_grad",
          .run = [lost](const Arguments& call) { y_grad(call, lost); },
          .dtypes = "float32",
          .habits = habits};
}

VerifyOptions quick() { return {.cases = 300, .case_dir = ""}; }

TEST(Callables, PassWithTheirHabitsAndDeclinedCasesShown) {
  const VerifyResult result = verify(kernel(), quick());
  EXPECT_TRUE(result.passed) << result.report;
  EXPECT_THAT(result.report, AllOf(HasSubstr("waived: poisoned outputs"), HasSubstr("declined ")));
  EXPECT_THAT(result.json, HasSubstr(R"("verdict": "passed")"));
}

TEST(Callables, FailWithoutAHabitThatTheyHave) {
  EXPECT_NONFATAL_FAILURE(BACKCHECK_EXPECT_VERIFIED(kernel(0, ""), quick()),
                          "were never written, or were added to");
}

TEST(Callables, LeaveACaseThatReplays) {
  const testing::ScratchFolder folder;
  ASSERT_THAT(verify(kernel(1), {.case_dir = folder.path()}).report, HasSubstr("  saved: "));
  const std::string file = std::filesystem::directory_iterator(folder.path())->path();
  EXPECT_THAT(verify(kernel(1), {.replay = file}).report, HasSubstr("FAILED"));
  EXPECT_TRUE(verify(kernel(0), {.replay = file}).passed);
}

TEST(Callables, ThatDeclineEverythingDoNotPass) {
  const auto declines = [](const Arguments&) { throw Unsupported("never"); };
  const VerifyResult result = verify({.op = "cvm", .run = declines}, quick());
  EXPECT_FALSE(result.passed || result.skipped);
  EXPECT_THAT(result.report, HasSubstr("UNSUPPORTED (never)"));
}

TEST(Callables, ThatCrashLeaveTheSeedAndTheCase) {
  const auto crashes = [](const Arguments&) { std::raise(SIGSEGV); };
  EXPECT_DEATH(verify({.op = "cvm", .run = crashes}, {.seed = 7, .where = {"use_cvm=true"}}),
               "cvm on kernel crashed in case [0-9]+ of seed 7");
}

TEST(Declarations, ThatAreWrongSayWhatToChange) {
  const auto refuses = [](const Kernel& wrong, const std::string& text) {
    EXPECT_THAT([&] { verify(wrong); }, ThrowsMessage<InvalidArgument>(HasSubstr(text)));
  };
  const auto run = [](const Arguments&) {};
  refuses({.op = "cvm_gard", .run = run}, "did you mean 'cvm_grad'?");
  refuses({.op = "cvm"}, "run: expected a function");
  refuses({.op = "cvm", .name = "cpu", .run = run}, "already has an implementation named 'cpu'");
  refuses({.op = "cvm", .run = run, .dtypes = "int32"}, "no case has both");
  refuses({.op = "cvm", .run = run, .arithmetic = "tf23"}, "did you mean 'tf32'?");
  refuses({.op = "cvm", .run = run, .habits = "alignment=12"}, "a power of two");
  refuses({.op = "cvm", .run = run, .habits = "requires=x_grad"}, "requires: expected one of out");
  refuses({.op = "cvm", .run = run, .tile_sizes = {0}}, "tile_sizes");
}

}  // namespace
}  // namespace backcheck
