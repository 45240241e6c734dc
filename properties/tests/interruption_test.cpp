// A scheduler signals a job's processes in any order. A worker that goes first has not crashed.
#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/subprocess.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/testing/late_stop.hpp>

#include "test_registry.hpp"

namespace backcheck::properties {
namespace {

using namespace harness;
using reports::Verdict;

/// The worker is a shell that runs `script`, in which "$@" is the real worker.
reports::Verification verify_behind(const std::string& script) {
  const testing::LateStop stop;
  const Operator& op = test_registry().find_operator("send_ue_recv_grad");
  Implementation kernel = test_registry().find_implementation(op, "crashes-on-three-edges");
  kernel.hosting.worker_command = stop.shell(script);
  kernel.hosting.worker_command.push_back(this_program());
  return verify(op, kernel, {.jobs = 1, .should_stop = stop.should_stop()});
}

TEST(Interruption, ThatReachesAStartingWorkerFirstIsNoFaultOfTheMachine) {
  EXPECT_EQ(verify_behind(R"(touch "$0"; kill $$)").verdict, Verdict::interrupted);
}

TEST(Interruption, ThatReachesABusyWorkerFirstIsNoCrash) {
  EXPECT_EQ(verify_behind(R"("$@"; touch "$0"; kill $$)").verdict, Verdict::interrupted);
}

TEST(Interruption, OfTheWorkerAloneIsNamed) {
  EXPECT_THAT([] { verify_behind("kill $$"); },
              ::testing::ThrowsMessage<DeviceError>(::testing::HasSubstr("ended by signal 15")));
}

}  // namespace
}  // namespace backcheck::properties
