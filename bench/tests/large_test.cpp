#include <cstring>

#include <gmock/gmock.h>

#include <backcheck/bench/large.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/properties/builtin.hpp>
#include <backcheck/testing/late_stop.hpp>

#include "large/attempt.hpp"

namespace backcheck::bench {
namespace {

using namespace harness;
using reports::Verification;
using enum reports::Verdict;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Where a row starts, as the kernel works it out.
using Offset = std::function<std::int64_t(std::int64_t row, std::int64_t width, std::size_t bytes)>;

std::int64_t in_64_bits(std::int64_t row, std::int64_t width, std::size_t bytes) {
  return row * width * static_cast<std::int64_t>(bytes);
}

/// CVM without `use_cvm`, on the rows that a grid of `most_tiles` reaches.
Implementation dropping_counts(const std::string& name, const Offset& offset,
                               std::int64_t most_tiles = INT32_MAX) {
  return {.op = "cvm", .name = name, .prepare = [=](const Call& call) -> Launch {
            if (call.attributes.flag_or("use_cvm", true)) throw Unsupported("no logarithms");
            return [=, x = call.input("x"), out = call.outputs.at("out")] {
              const std::size_t bytes = size_of(x.dtype);
              for (std::int64_t r = 0; r < std::min(x.shape[0], 256 * most_tiles); ++r) {
                std::memcpy(
                    static_cast<char*>(out.data) + in_64_bits(r, out.shape[1], bytes),
                    static_cast<const char*>(x.data) + offset(r, x.shape[1], bytes) + 2 * bytes,
                    out.shape[1] * bytes);
              }
            };
          }};
}

const Registry& registry() {
  static const Registry all = [] {
    Registry made = properties::builtin_registry();
    made.add(dropping_counts("correct", in_64_bits));
    made.add(dropping_counts("short grid", in_64_bits, 65'535));
    made.add(dropping_counts("int32 offsets", [](auto row, auto width, auto bytes) {
      return in_64_bits(static_cast<std::int32_t>(row * width), 1, bytes);
    }));
    made.add(dropping_counts("uint32 bytes", [](auto row, auto width, auto bytes) {
      return static_cast<std::uint32_t>(in_64_bits(row, width, bytes));
    }));
    made.add(dropping_counts("crash", [](auto, auto, auto) -> std::int64_t { std::abort(); }));
    Implementation lossy = made.find_implementation(made.find_operator("addmm"), "cpu");
    lossy.name = "one term lost";
    lossy.prepare = [correct = lossy.prepare](const Call& call) {
      const TensorView& x = call.input("x");
      if (x.shape[1] < 1'000'000) throw Unsupported("too short");
      return [=] {
        auto* term = static_cast<float*>(const_cast<void*>(x.data)) + 1'000'003;
        const float kept = std::exchange(*term, *term == 0 ? 1 : 0);
        correct(call)();
        *term = kept;
      };
    };
    made.add(lossy);
    return made;
  }();
  return all;
}

/// Those of one tier. By default there is too little memory for offsets past 2^31.
std::vector<Verification> run(const char* op, const char* name, const std::string& tier,
                              std::size_t memory = std::size_t{2} << 30) {
  std::vector<Verification> found;
  verify_large(
      registry(), registry().find_implementation(registry().find_operator(op), name),
      {.dtypes = {tier == "offsets" ? DType::float16 : DType::float32}, .memory_bytes = memory},
      [&](const Verification& v) {
        if (v.input.find(tier) != std::string::npos) found.push_back(v);
      });
  return found;
}

std::vector<reports::Verdict> verdicts(const std::vector<Verification>& all) {
  std::vector<reports::Verdict> found;
  found.reserve(all.size());
  for (const Verification& v : all) found.push_back(v.verdict);
  return found;
}

reports::Finding last_finding(const std::vector<Verification>& all) {
  return all.back().failure.value_or(reports::Failure()).finding;
}

TEST(Large, CatchesAGridThatEndsAt65535Tiles) {
  EXPECT_THAT(verdicts(run("cvm", "correct", "tiles")), ElementsAre(unsupported, passed));
  const auto all = run("cvm", "short grid", "tiles");
  EXPECT_THAT(verdicts(all), ElementsAre(unsupported, failed));
  EXPECT_THAT(last_finding(all).message, HasSubstr("out[16776960, 0]"));
}

TEST(Large, CatchesOneTermLostAmongAMillion) {
  EXPECT_THAT(last_finding(run("addmm", "one term lost", "million")).message, HasSubstr("out[0, "));
}

TEST(Large, TheJudgesTimeIsNotTheKernels) {
  std::vector<std::string> events;
  Operator watched = registry().find_operator("addmm");
  const Implementation& kernel = registry().find_implementation(watched, "cpu");
  watched.expect = [&, expect = watched.expect](const Case& c, const Arithmetic& arithmetic) {
    events.emplace_back("judge");
    return expect(c, arithmetic);
  };
  Registry alone;
  alone.add(std::make_shared<const Operator>(watched));
  const Attempt long_sum{kernel, large_cases_of("addmm").size() - 1, DType::float32, 0, SIZE_MAX};
  const Result result = attempt_here(
      alone, long_sum,
      {[&](std::int64_t) { events.emplace_back("start"); }, [&] { events.emplace_back("stop"); }});
  EXPECT_EQ(result.verdict, passed) << result.message;
  EXPECT_THAT(events, ElementsAre("start", "stop", "judge"));
}

TEST(Large, ACrashIsAFinding) {
  EXPECT_EQ(last_finding(run("cvm", "crash", "tiles")).check, "crash");
}

TEST(Large, AnInterruptionThatReachesTheWorkerFirstIsNoCrash) {
  // The message of a worker that has placed one value and starts the kernel.
  const std::string starts_the_kernel = R"(printf '\1\0\0\0\0\0\0\0001' >&3; )";
  for (const std::string& first : {std::string(), starts_the_kernel}) {
    const testing::LateStop stop;
    Implementation kernel = dropping_counts("correct", in_64_bits);
    kernel.hosting.worker_command = stop.shell(first + R"(touch "$0"; kill $$)");
    const Attempt attempt{kernel, 0, DType::float32, 0, SIZE_MAX};
    EXPECT_THROW(attempt_in_worker(attempt, {.should_stop = stop.should_stop()}), Interrupted);
  }
}

TEST(Large, WhatDoesNotFitIsNotRun) {
  const auto all = run("cvm", "correct", "offsets", 256 << 20);
  EXPECT_THAT(verdicts(all), ElementsAre(skipped, skipped));
  EXPECT_THAT(all.back().reason, HasSubstr("8.0 GiB"));
}

// It takes 8 GiB, and runs with --gtest_also_run_disabled_tests.
TEST(Large, DISABLED_CatchesOffsetsIn32Bits) {
  constexpr std::size_t kMemory = std::size_t{9} << 30;
  EXPECT_THAT(verdicts(run("cvm", "correct", "offsets", kMemory)),
              ElementsAre(unsupported, passed));
  for (const char* name : {"int32 offsets", "uint32 bytes"}) {
    EXPECT_THAT(verdicts(run("cvm", name, "offsets", kMemory)), ElementsAre(unsupported, failed));
  }
}

}  // namespace
}  // namespace backcheck::bench

int main(int argc, char** argv) {
  backcheck::bench::serve_if_large_worker(argc, argv, backcheck::bench::registry());
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
