#pragma once

#include <filesystem>

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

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
  /// The start of the first report, if there is one yet.
  std::optional<Finding> finding() const;

 private:
  std::filesystem::path path_;
};

}  // namespace backcheck::harness
