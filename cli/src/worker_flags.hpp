#pragma once

#include <backcheck/harness/runner.hpp>

#include "selection.hpp"

namespace backcheck::cli {

/// How each call of a kernel is watched.
struct WorkerFlags {
  std::optional<std::string> case_time;
  std::string case_memory = "4G";
  bool sanitize = false;
  std::string sanitize_with;

  void declare(Flags& flags);
  /// From here on, Ctrl-C stops the workers and leaves the rest to the caller. Throws
  /// InvalidArgument.
  harness::WorkerOptions options(const Selection& selection) const;
};

/// Throws InvalidArgument, which names `flag`.
std::chrono::duration<double> parse_time(std::string_view flag, std::string_view text);

}  // namespace backcheck::cli
