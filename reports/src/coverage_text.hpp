// What a run reached, and what a kernel kept it from, as lists of phrases.
#pragma once

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

/// As in "rows 0 to 65,537", over all types.
std::vector<std::string> sizes_judged(const Verification& v);

/// The types, values of settings and sizes that only declined cases had.
std::vector<std::string> never_judged(const Verification& v);

}  // namespace backcheck::reports
