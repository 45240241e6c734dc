#include "run/patient_runner.hpp"

#include <thread>

namespace backcheck::harness {

Outcome PatientRunner::run(const Operator& op, const Case& c, const Conditions& conditions) {
  Outcome outcome = runner_->run(op, c, conditions);
  while (outcome.is_crowded && patience_.pauses_left-- > 0) {
    std::this_thread::sleep_for(patience_.pause);
    outcome = runner_->run(op, c, conditions);
  }
  if (outcome.is_crowded) has_lost_a_case_ = true;
  return outcome;
}

void PatientRunner::annotate(reports::Verification& verification) const {
  if (has_lost_a_case_) verification.shortfalls.emplace_back(kCrowdedShortfall);
}

}  // namespace backcheck::harness
