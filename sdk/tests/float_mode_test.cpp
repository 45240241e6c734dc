// A program that flushes subnormals, as one linked with -ffast-math does, gets true verdicts.
#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include <backcheck/verify.hpp>

#ifdef __SSE2__
#include <pmmintrin.h>

namespace backcheck {
namespace {

using ::testing::HasSubstr;

constexpr unsigned kFlushing = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

void set_flushing(bool is_on) { _mm_setcsr((_mm_getcsr() & ~kFlushing) | (is_on ? kFlushing : 0)); }

bool is_flushing() {
  const volatile float least = std::numeric_limits<float>::min();
  return least / 2 == 0;
}

/// A copy by way of a product, which is exact unless subnormals are flushed.
void cvm_grad(const Arguments& call) {
  if (call.has("lod")) throw Unsupported("no sequences");
  const auto* cvm = call.input<float>("cvm");
  const auto* out_grad = call.input<float>("out_grad");
  auto* x_grad = call.output<float>("x_grad");
  const std::int64_t width = call.shape("x_grad")[1];
  const int skipped = call.integer("use_cvm") != 0 ? 0 : 2;
  const volatile float one = 1;
  for (std::int64_t r = 0; r < call.shape("x_grad")[0]; ++r) {
    for (std::int64_t c = 0; c < width; ++c) {
      const float value = c < 2 ? cvm[r * 2 + c] : out_grad[r * (width - skipped) + c - skipped];
      x_grad[r * width + c] = std::isnan(value) ? value : value * one;
    }
  }
}

VerifyResult judged(const std::function<void(const Arguments&)>& run) {
  return verify({.op = "cvm_grad", .run = run, .dtypes = "float32"},
                {.cases = 400, .case_dir = ""});
}

class FloatModes : public ::testing::Test {
 public:
  ~FloatModes() override { set_flushing(false); }
};

TEST_F(FloatModes, AKernelFlushesAsItsCallerDoesAndIsCaught) {
  ASSERT_TRUE(judged(cvm_grad).passed);
  set_flushing(true);
  EXPECT_THAT(judged(cvm_grad).report, HasSubstr("FAILED"));
  EXPECT_TRUE(is_flushing());
}

TEST_F(FloatModes, WhatAKernelSetsEndsWithItsCall) {
  const VerifyResult result = judged([](const Arguments& call) {
    cvm_grad(call);
    set_flushing(true);
  });
  EXPECT_TRUE(result.passed) << result.report;
  EXPECT_FALSE(is_flushing());
}

}  // namespace
}  // namespace backcheck
#endif
