// What follows a finding: confirm it, shrink it, explain it and save it.
#pragma once

#include <backcheck/harness/shrink.hpp>

#include "diagnose/traits.hpp"
#include "run/tester.hpp"

namespace backcheck::harness {

struct Counterexample {
  std::int64_t index;  ///< negative for a saved or a pinned case
  std::string origin;
  Case c;
  Examination examination;
  Finding finding;
};

class Triage {
 public:
  /// Whether a finding on a case of these traits is one that the user knows of.
  using IsKnown = std::function<bool(const Traits&, const Finding&)>;

  Triage(const Implementation& implementation, const VerifyOptions& options, Tester& tester,
         IsKnown is_known, Counterexample found);

  struct Report {
    reports::Failure failure;
    bool repeats = true;
    Case smallest;
  };
  Report run(std::chrono::seconds shrink_budget, int jobs);

 private:
  /// By the same check, and by at least so many allowances. It may complete the case.
  bool fails(Case& c, bool in_a_fresh_worker, double least_excess = 0);
  bool confirm();
  bool adopt_another_check();
  void shrink_case(std::chrono::seconds budget);
  void take_last_sure_step(Shrunk& shrunk);
  void diagnose(int jobs);
  void save();

  const Operator& op_;
  const Implementation& implementation_;
  const VerifyOptions& options_;
  Tester& tester_;
  IsKnown is_known_;
  Counterexample found_;
  CheckChoice same_check_;
  bool needs_fresh_workers_ = false;
  bool has_only_lacked_memory_ = true;  ///< in each run of the case so far
  Case smallest_;
  reports::Failure failure_;
};

}  // namespace backcheck::harness
