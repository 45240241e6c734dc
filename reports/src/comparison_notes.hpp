#pragma once

#include <backcheck/reports/compare.hpp>

namespace backcheck::reports {

/// Sentences on what the comparison of the last run left out, or could not have seen.
std::vector<std::string> notes_on(std::span<const Outline> runs, const Baseline& baseline,
                                  const Comparison& comparison);

}  // namespace backcheck::reports
