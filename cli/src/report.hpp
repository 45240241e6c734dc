#pragma once

#include <filesystem>

#include <backcheck/reports/report.hpp>

namespace backcheck::cli {

/// Throws now what `write_report` would throw later.
void require_report_file(const std::filesystem::path& file);
bool is_junit(const std::filesystem::path& file);
/// In the format that the extension names.
void write_report(const std::filesystem::path& file, const reports::Findings& findings);

}  // namespace backcheck::cli
