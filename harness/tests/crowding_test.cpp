#include <gmock/gmock.h>

#include <backcheck/harness/device_pool.hpp>

#include "run/patient_runner.hpp"

namespace backcheck::harness {
namespace {

using namespace std::chrono_literals;

class CrowdedAtFirst : public Runner {
 public:
  explicit CrowdedAtFirst(int calls) : calls_(calls) {}

  Outcome run(const Operator& /*op*/, const Case& /*c*/, const Conditions& /*given*/) override {
    return {.is_crowded = calls_-- > 0};
  }

 private:
  int calls_;
};

/// Of a run in which all else passes, and the card is crowded for so many calls.
reports::Verification verdict_after(int crowded_calls, Patience& patience) {
  PatientRunner runner(std::make_unique<CrowdedAtFirst>(crowded_calls), patience);
  for (int i = 0; i < 2; ++i) runner.run({}, {}, {});
  reports::Verification verification;
  verification.dtypes["float32"] = {.cases = 100, .elements = 1000, .working = 10};
  runner.annotate(verification);
  conclude(verification);
  return verification;
}

TEST(ACrowdedCard, IsWaitedFor) {
  Patience patience{0ms, 3};
  EXPECT_EQ(verdict_after(3, patience).verdict, reports::Verdict::passed);
}

TEST(ACrowdedCard, RulesOutAPassIfItCostsOneCase) {
  Patience patience{0ms, 3};
  const reports::Verification verification = verdict_after(4, patience);
  EXPECT_EQ(verification.verdict, reports::Verdict::inconclusive);
  EXPECT_THAT(verification.reason, testing::HasSubstr("others held over half"));
  // The next kernel does not wait as long again.
  EXPECT_EQ(verdict_after(1, patience).verdict, reports::Verdict::inconclusive);
}

TEST(ACrowdedCard, IsOneOfWhichOthersHoldOverHalf) {
  EXPECT_TRUE((MemoryUse{.free = 3, .total = 10}.is_crowded(1)));
  EXPECT_FALSE((MemoryUse{.free = 3, .total = 10}.is_crowded(2)));
  const auto host = Device::open(DeviceKind::cpu, 0);
  DevicePool pool(*host);
  pool.take<int>(1);
  EXPECT_FALSE(pool.is_crowded());
}

}  // namespace
}  // namespace backcheck::harness
