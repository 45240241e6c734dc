// A GPU whose memory others hold costs cases that a free one would have judged.
#pragma once

#include <atomic>

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

inline constexpr const char* kCrowdedShortfall =
    "large cases were left out, since others held over half of the GPU's memory; free it, or run "
    "fewer checks at once";

/// Runs side by side each need much memory, but only for a few seconds.
struct Patience {
  std::chrono::milliseconds pause{250};
  std::atomic<int> pauses_left = 240;
};

/// Tries a case again while the card is crowded.
class PatientRunner : public Runner {
 public:
  PatientRunner(std::unique_ptr<Runner> runner, Patience& patience)
      : runner_(std::move(runner)), patience_(patience) {}

  Outcome run(const Operator& op, const Case& c, const Conditions& conditions) override;
  void restart() override { runner_->restart(); }
  void shorten_timeout() override { runner_->shorten_timeout(); }

  /// Adds a shortfall if a case was lost all the same.
  void annotate(reports::Verification& verification) const;

 private:
  std::unique_ptr<Runner> runner_;
  Patience& patience_;
  std::atomic<bool> has_lost_a_case_ = false;
};

}  // namespace backcheck::harness
