// Records as text, for people.
#pragma once

#include <span>
#include <string>

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

std::string render(const Finding& finding);
std::string render(const Verification& verification);
/// The closing line of a property run.
std::string render_summary(std::span<const Verification> verifications);

std::string render(const Measurement& measurement);
/// For each suite, operator and type: the ratios to each peer, over its workloads.
std::string render_ratios(std::span<const Measurement> measurements);

/// As in "1,234,567".
std::string with_commas(std::int64_t number);
/// The value at `fraction` of the sorted samples, interpolated. There is at least one sample.
double quantile(std::vector<double> samples, double fraction);

}  // namespace backcheck::reports
