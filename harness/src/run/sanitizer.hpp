#pragma once

#include <filesystem>
#include <istream>

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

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

 private:
  std::filesystem::path path_;
};

}  // namespace backcheck::harness
