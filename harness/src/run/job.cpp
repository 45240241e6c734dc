#include "run/job.hpp"

#include <algorithm>

namespace backcheck::harness {
namespace {

ByName<TensorSpec> specs_with(const Operator& op, const Case& c,
                              const std::vector<std::string>& required) {
  if (required.empty()) return requested_specs(op, c);
  Case wider = c;
  for (const std::string& output : possible_outputs(op, c)) {
    if (std::ranges::count(required, output) > 0 && !c.asks_for(output)) {
      wider.outputs.push_back(output);
    }
  }
  return requested_specs(op, wider);
}

}  // namespace

Job make_job(const Operator& op, const Case& c, const Conditions& conditions, const Habits& habits,
             const WorkerOptions& options) {
  return {.op = op.name,
          .inputs = c.inputs,
          .attributes = c.attributes,
          .outputs = specs_with(op, c, habits.required_outputs),
          .conditions = conditions,
          .zeroed_outputs = habits.zeroed_outputs,
          .alignment = habits.alignment,
          .exact_allocations = is_under_sanitizer(options),
          .memory_bytes = options.memory_bytes};
}

Outcome as_asked(Outcome outcome, const Case& c) {
  std::erase_if(outcome.outputs, [&](const auto& output) { return !c.asks_for(output.first); });
  return outcome;
}

}  // namespace backcheck::harness
