#pragma once

#include <backcheck/harness/runner.hpp>

namespace backcheck::harness {

/// All that is needed to make one call.
struct Job {
  std::string op;
  Tensors inputs;
  Attributes attributes;
  ByName<TensorSpec> outputs;
  Conditions conditions;
  bool zeroed_outputs = false;
  std::size_t alignment = 0;
  bool exact_allocations = false;
  std::size_t memory_bytes = 0;
  /// In place of the inputs and the outputs' specs, which the operator makes from it.
  std::optional<Case> recipe_case{};
  Arithmetic arithmetic{};  ///< to judge a recipe by; a worker may not know what was declared
  /// If set there is no call: the worker commits a fault that this sanitizer tool must report.
  std::string planted_for{};
};

/// The call as the kernel's habits need it, which may ask for more outputs than the case does.
Job make_job(const Operator& op, const Case& c, const Conditions& conditions,
             const Implementation& implementation, const WorkerOptions& options);

/// Drops the outputs that only a habit asked for.
Outcome as_asked(Outcome outcome, const Case& c);

}  // namespace backcheck::harness
