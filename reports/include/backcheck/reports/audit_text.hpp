#pragma once

#include <span>

#include <backcheck/reports/audit_record.hpp>

namespace backcheck::reports {

/// Every figure of one audit.
std::string render(const Audit& audit);
/// A line for each of one operator's audits.
std::string render_table(std::span<const Audit> audits);
/// The closing lines of a run.
std::string render_summary(std::span<const Audit> audits);

}  // namespace backcheck::reports
