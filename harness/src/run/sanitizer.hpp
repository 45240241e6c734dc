#pragma once

#include <filesystem>
#include <istream>

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

inline constexpr int kSanitizerSlowdown = 10;

const char* sanitizer_for(DeviceKind device);

/// The start of the first report in either tool's log. All that is not known to be harmless is one.
/// Throws DeviceError if the tool says that it has itself failed.
std::optional<Finding> first_report(std::istream& log, bool expects_assertion);

/// Where one worker's sanitizer writes. A worker takes one case at a time and is replaced after a
/// report, so a report belongs to the case that it has just run.
class SanitizerLog {
 public:
  SanitizerLog();
  SanitizerLog(const SanitizerLog&) = delete;
  SanitizerLog& operator=(const SanitizerLog&) = delete;
  ~SanitizerLog();

  /// What to put before a worker's command.
  std::vector<std::string> command(DeviceKind device, const std::string& tool) const;
  /// The first report so far, as `first_report` gives it.
  std::optional<Finding> finding(bool expects_assertion) const;
  /// After a planted fault: a tool that is not watching is as silent as one that finds nothing.
  /// Throws DeviceError.
  void require_report(DeviceKind device, const std::string& tool) const;
  void pass_over_all_so_far() { start_ = std::filesystem::file_size(path_); }

 private:
  std::filesystem::path path_;
  std::uintmax_t start_ = 0;
};

}  // namespace backcheck::harness
