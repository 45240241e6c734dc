// Every kind of result in the one form that a verdict on a whole run needs.
#pragma once

#include <backcheck/reports/compare.hpp>

namespace backcheck::reports {

/// The verifications, and in their form the audits and the timed results, but for the peers'.
std::vector<Verification> outcomes_of(const Record& record);

enum class Standing : std::uint8_t { held, wrong, incomplete };

/// `incomplete` if nothing was wrong, but there is a gap or a result is open, or nothing was
/// judged.
Standing standing_of(const Record& record, const Comparison& comparison);

/// A line for each gap and each wrong or open result.
std::string render_problems(const Record& record);
/// With a test for every outcome, change and gap.
std::string render_junit(const Record& record, const Comparison& comparison);

inline bool is_open(Verdict verdict) {
  return verdict == Verdict::inconclusive || verdict == Verdict::interrupted;
}

/// The finding or the reason, in a line or two.
std::string why(const Verification& outcome);

}  // namespace backcheck::reports
