// What the manual promises of many callers at once, and of a device whose memory runs out.
#include <barrier>
#include <thread>

#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/verify.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kCallers = 8;
constexpr int kCases = 24;

Implementation in_this_process(const Implementation& implementation) {
  Implementation local = implementation;
  local.hosting.in_process = true;
  return local;
}

/// Each caller has its own stream and buffers, and starts from another case.
void expect_the_bits_of_one_caller(const Operator& op, const Implementation& implementation) {
  std::vector<Case> cases;
  std::vector<Outcome> alone;
  const auto first = make_runner(implementation);
  for (int i = 0; i < kCases; ++i) {
    cases.push_back(generate_case(op, {}, i).c);
    alone.push_back(first->run(op, cases.back(), {}));
    ASSERT_FALSE(alone.back().misconduct || alone.back().declined) << op.name << ", case " << i;
  }
  std::barrier start(kCallers);
  std::vector<std::jthread> callers(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      const auto own = make_runner(implementation);
      start.arrive_and_wait();
      for (int turn = 0; turn < kCases; ++turn) {
        const int i = (turn + caller * kCases / kCallers) % kCases;
        const Outcome outcome = own->run(op, cases[i], {});
        EXPECT_TRUE(!outcome.misconduct && outcome.outputs == alone[i].outputs)
            << op.name << " on " << implementation.name << ", case " << i;
      }
    });
  }
}

class ManyCallers : public testing::TestWithParam<std::string> {};

TEST_P(ManyCallers, GetTheBitsThatOneGets) {
  int operators = 0;
  for (const Operator* op : test_registry().operators()) {
    for (const Implementation* implementation : test_registry().implementations(*op)) {
      if (implementation->role != Role::shipped || !implementation->name.starts_with(GetParam())) {
        continue;
      }
      if (const auto obstacle = why_unavailable(*implementation, 0)) GTEST_SKIP() << *obstacle;
      expect_the_bits_of_one_caller(*op, in_this_process(*implementation));
      ++operators;
    }
  }
  EXPECT_GE(operators, 18);
}

INSTANTIATE_TEST_SUITE_P(Shipped, ManyCallers, testing::Values("cpu", "cuda"),
                         [](const auto& device) { return device.param; });

TEST(OutOfDeviceMemory, IsTheMachinesFaultAndTheNextCallWorks) {
  const Operator& op = test_registry().find_operator("cvm");
  Implementation kernel = in_this_process(test_registry().find_implementation(op, "cuda"));
  if (const auto obstacle = why_unavailable(kernel, 0)) GTEST_SKIP() << *obstacle;
  const auto device = Device::open(DeviceKind::cuda, 0);
  EXPECT_THAT([&] { device->allocate(std::size_t{1} << 40); },
              ThrowsMessage<DeviceError>(
                  HasSubstr("allocating 1099511627776 bytes on the GPU: out of memory")));
  EXPECT_EQ(verify(op, kernel, {.cases = 20, .jobs = 1}).verdict, reports::Verdict::passed);
}

}  // namespace
}  // namespace backcheck::properties
