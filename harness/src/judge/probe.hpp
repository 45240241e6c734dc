// What the checks that rerun the kernel have in common.
#pragma once

#include <backcheck/harness/examiner.hpp>

namespace backcheck::harness {

struct ProbeResult {
  bool applied = false;
  std::optional<Finding> finding{};
  std::int64_t kinks_left_out = 0;
};

struct ProbeContext {
  const Operator& op;
  const Trial& first;
  Runner& runner;
  Arithmetic arithmetic;
  Conditions conditions;

  /// Runs a variant of the case. If that gives no outputs, says in `result` why.
  std::optional<Trial> run(const Operator& of, Case variant, ProbeResult& result) const {
    Outcome outcome = runner.run(of, variant, conditions);
    if (outcome.declined || outcome.misconduct) {
      result = {outcome.misconduct.has_value(), std::move(outcome.misconduct)};
      return std::nullopt;
    }
    Expected expected = of.expect(variant, arithmetic);
    return Trial{std::move(variant), std::move(outcome.outputs), std::move(expected)};
  }
};

/// Any of the probes that run the case, or its like, under other conditions.
ProbeResult check_conduct(const std::string& probe, bool deterministic,
                          const ProbeContext& context);
/// The repeat or the graph capture, for a recipe.
std::optional<Finding> repeat_recipe(const std::string& probe, const Operator& op, const Case& c,
                                     const Judgement& first, bool deterministic, Runner& runner);
ProbeResult check_bad_indices(const Implementation& implementation, const ProbeContext& context);
ProbeResult check_law(const Law& law, const ProbeContext& context);
ProbeResult check_finite_differences(const Derivative& derivative, const ProbeContext& context);

inline std::string check_name(const Law& law) { return "law of " + law.name; }

}  // namespace backcheck::harness
