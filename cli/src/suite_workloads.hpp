#pragma once

#include <backcheck/harness/runner.hpp>
#include <backcheck/reports/record.hpp>

#include "suite.hpp"

namespace backcheck::cli {

/// Its own, or else those of `chosen` that it has, or else float32.
std::vector<DType> dtypes_of(const Workload& workload, const std::vector<DType>& chosen);

/// The same case on every run. Its values are ordinary, since special ones take slow paths.
harness::Case case_of(const Workload& workload, DType dtype);

/// Verifies and times each kernel on one case of a suite's workload. They take turns in their
/// workers, so a Python function is timed as the others are.
reports::Measurement time_workload(const Workload& workload, DType dtype,
                                   const std::vector<const harness::Implementation*>& kernels,
                                   int repeats, const harness::WorkerOptions& workers);

}  // namespace backcheck::cli
