#pragma once

#include <filesystem>
#include <optional>

#include <sys/types.h>

#include "nightly_steps.hpp"

namespace backcheck::cli {

/// A command of this program in a process of its own, so that a crash costs only that step. It
/// does not outlive us.
class StepProcess {
 public:
  enum class Output : std::uint8_t { live, held };

  /// Starts it. Its files go in `folder`. Held output is printed by `finish`.
  StepProcess(Words words, const std::filesystem::path& folder, Output output = Output::live);

  /// Waits, and returns the step's record or nothing. If the step did not finish, `gaps` says so.
  std::optional<reports::Record> finish(Words& gaps) const;

 private:
  /// Passes an interruption on. Returns what waitpid gives.
  int wait() const;

  std::string name_;
  std::filesystem::path record_file_;
  std::filesystem::path output_file_;  ///< empty for live output
  pid_t child_ = 0;
};

}  // namespace backcheck::cli
