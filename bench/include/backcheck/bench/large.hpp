// The large tier: cases too large for a property run, made on the device and judged on samples.
#pragma once

#include <backcheck/harness/registry.hpp>
#include <backcheck/harness/runner.hpp>

namespace backcheck::bench {

struct LargeOptions {
  /// Each case runs in all of these, or else in the first type that the kernel takes.
  std::vector<DType> dtypes;
  /// The host's memory that a case may take; 0 for nine tenths of what is free.
  std::size_t memory_bytes = 0;
  harness::WorkerOptions workers;
  /// The printed replay command starts with this.
  std::string program = "backcheck";
};

/// Reports one verification for each case. One that the kernel or the machine cannot take is
/// unsupported or skipped. Each runs in a process of its own, unless the kernel is a closure.
void verify_large(const harness::Registry& registry, const harness::Implementation& implementation,
                  const LargeOptions& options,
                  const std::function<void(const reports::Verification&)>& report);

/// Call beside `serve_if_worker`. In the process of a large case it runs that, and then exits.
void serve_if_large_worker(int argc, char** argv, const harness::Registry& registry);

}  // namespace backcheck::bench
