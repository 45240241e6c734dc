// Waits on a worker. Each throws Interrupted once the run is asked to stop.
#pragma once

#include <backcheck/harness/runner.hpp>
#include <backcheck/harness/subprocess.hpp>

namespace backcheck::harness {

/// Nothing if the worker has gone or the deadline has passed.
std::optional<std::string> await_message(Subprocess& worker, Channel::Deadline deadline,
                                         const WorkerOptions& options);

/// As `Subprocess::stop`, for a worker that has gone unasked.
std::string await_end(Subprocess& worker, std::chrono::milliseconds grace,
                      const WorkerOptions& options);

}  // namespace backcheck::harness
