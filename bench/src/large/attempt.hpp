#pragma once

#include <backcheck/harness/runner.hpp>

#include "large/cases.hpp"

namespace backcheck::bench {

/// One large case, on one kernel, in one type.
struct Attempt {
  const Implementation& implementation;
  std::size_t case_index;  ///< among the operator's
  DType dtype;
  int gpu_ordinal;
  std::size_t memory_bytes;
};

struct Result {
  reports::Verdict verdict = reports::Verdict::skipped;
  std::string check{};    ///< that failed
  std::string message{};  ///< for any verdict but passed
  Tally tally{};
};

/// By tier, and so the same in every process.
std::vector<LargeCase> large_cases_of(const std::string& op);

/// Marks the time that is the kernel's, as against making the case and judging it.
struct Stopwatch {
  std::function<void(std::int64_t)> start = [](std::int64_t) {};  ///< given the work, in values
  std::function<void()> stop = [] {};
};

Result attempt_here(const Registry& registry, const Attempt& attempt, const Stopwatch& stopwatch);

Result attempt_in_worker(const Attempt& attempt, const WorkerOptions& options);

}  // namespace backcheck::bench
