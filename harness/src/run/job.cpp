#include "run/job.hpp"

#include <algorithm>

#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::harness {
namespace {

/// What a call on the CPU may allocate for each element of a recipe's largest tensor.
constexpr double kBytesPerElement = 2048;

Case asking_for(const std::vector<std::string>& required, const std::vector<std::string>& possible,
                Case c) {
  for (const std::string& output : possible) {
    if (std::ranges::count(required, output) > 0 && !c.asks_for(output))
      c.outputs.push_back(output);
  }
  return c;
}

}  // namespace

Job make_job(const Operator& op, const Case& c, const Conditions& conditions,
             const Implementation& implementation, const WorkerOptions& options) {
  const Habits& habits = implementation.habits;
  Job job{.op = op.name,
          .inputs = c.inputs,
          .attributes = c.attributes,
          .conditions = conditions,
          .zeroed_outputs = habits.zeroed_outputs,
          .alignment = habits.alignment,
          .exact_allocations = is_under_sanitizer(options),
          .memory_bytes = options.memory_bytes};
  if (c.recipe) {
    job.recipe_case = asking_for(habits.required_outputs, op.outputs, c);
    job.arithmetic = implementation.arithmetic(c.dtype);
    job.memory_bytes += static_cast<std::size_t>(kBytesPerElement * op.working->cost(c).elements);
    return job;
  }
  job.outputs =
      habits.required_outputs.empty()
          ? requested_specs(op, c)
          : requested_specs(op, asking_for(habits.required_outputs, possible_outputs(op, c), c));
  if (const auto& bad = conditions.bad_index) {
    job.inputs.at(bad->input).set(bad->position, static_cast<Wide>(bad->value));
  }
  return job;
}

Outcome as_asked(Outcome outcome, const Case& c) {
  std::erase_if(outcome.outputs, [&](const auto& output) { return !c.asks_for(output.first); });
  return outcome;
}

}  // namespace backcheck::harness
