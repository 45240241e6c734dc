// Every kind of result in the one form that a verdict on a whole run needs.
#pragma once

#include <backcheck/reports/compare.hpp>

namespace backcheck::reports {

/// The verifications, and in their form the audits and the timed results. A baseline or a peer
/// counts only if the record names it.
std::vector<Verification> outcomes_of(const Record& record);

/// What is missing for a pass: the record's own gaps, and a sentence for each named kernel that was
/// not judged. If nothing else explains why nothing was judged, that is one too.
std::vector<std::string> gaps_of(const Record& record);

enum class Standing : std::uint8_t { held, wrong, incomplete };

/// Every exit status and every report's headline follows from this. `incomplete` if nothing was
/// wrong, but there is a gap or a result is open.
Standing standing_of(const Record& record, const Comparison& comparison = {});

/// A line for each gap and each wrong or open result.
std::string render_problems(const Record& record);
/// Those of its lines that `render` of the verifications does not say.
std::string render_other_problems(const Record& record);
/// With a test for every outcome, change and gap. It is green only if the record has held.
std::string render_junit(const Record& record, const Comparison& comparison = {});

inline bool is_open(Verdict verdict) {
  return verdict == Verdict::inconclusive || verdict == Verdict::interrupted;
}

/// The finding or the reason, in a line or two.
std::string why(const Verification& outcome);

}  // namespace backcheck::reports
