// A declined case counts for nothing, so a run draws others until its budget is filled.
#pragma once

#include <backcheck/harness/verify.hpp>

namespace backcheck::harness {

/// Counts, and never a clock, say when to give up, so that a seed means the same everywhere.
class Refill {
 public:
  void add(const Case& c, const Examination& examination);

  std::int64_t missing(std::int64_t budget) const { return budget - judged_; }
  /// When time has ended a run: what it lacks, if it spent that time mostly on declined cases.
  std::int64_t missing_in_time(std::int64_t budget) const;
  bool is_worth_a_round(std::int64_t budget) const;

 private:
  std::int64_t judged_ = 0;
  std::int64_t passed_over_ = 0;
  std::int64_t wasted_values_ = 0;
};

/// Once enough cases have been judged to tell, leaves out the types and the values of settings that
/// none of them had.
VerifyOptions narrowed(const Operator& op, VerifyOptions options,
                       const reports::Verification& so_far);

}  // namespace backcheck::harness
