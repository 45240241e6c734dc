#include <algorithm>

#include <backcheck/harness/examiner.hpp>

#include "judge/probe.hpp"

namespace backcheck::harness {
namespace {

constexpr int kMisalignedPercent = 30;

ProbeResult run_probe(const std::string& probe, const Implementation& implementation,
                      const ProbeContext& context) {
  const Operator& op = context.op;
  if (probe == kFiniteDifferencesCheck && op.derivative) {
    return check_finite_differences(*op.derivative, context);
  }
  if (probe == kBadIndicesCheck) return check_bad_indices(implementation, context);
  for (const Law& law : op.laws) {
    if (check_name(law) == probe) return check_law(law, context);
  }
  return check_conduct(probe, implementation.deterministic, context);
}

}  // namespace

Conditions conditions_for(const Case& c) {
  Draw draw(c.check_seed, "conditions");
  return {draw.below(2) == 0 ? kNanPoison : kFinitePoison,
          draw.below(100) < kMisalignedPercent ? draw.bits() : 0};
}

std::vector<std::string> Examiner::probes() const {
  const Habits& habits = implementation_.habits;
  const bool on_gpu = implementation_.device == DeviceKind::cuda;
  std::vector<std::string> probes{kRepeatCheck, kNewDataCheck};
  if (!habits.contiguous) probes.emplace_back(kStridesCheck);
  if (!habits.one_caller) probes.emplace_back(kTwoCallersCheck);
  if (on_gpu) probes.emplace_back(kBusyStreamCheck);
  if (on_gpu && !habits.no_capture) probes.emplace_back(kCaptureCheck);
  if (habits.checks_indices &&
      std::ranges::count(op_.inputs, InputKind::index, &InputSpec::kind) > 0) {
    probes.emplace_back(kBadIndicesCheck);
  }
  if (op_.derivative) probes.emplace_back(kFiniteDifferencesCheck);
  for (const Law& law : op_.laws) probes.push_back(check_name(law));
  return probes;
}

void Examiner::examine_recipe(const Case& c, const CheckChoice& choice, const Judgement& first,
                              Examination& result) const {
  result.sizes = first.sizes;
  if (choice.values) {
    result.checks.emplace_back(kValuesCheck);
    result.finding = first.finding;
  }
  for (const std::string& probe : choice.probes) {
    if (result.finding) return;
    if (probe == kRepeatCheck || probe == kCaptureCheck) {
      result.checks.push_back(probe);
      result.finding = repeat_recipe(probe, op_, c, first, implementation_.deterministic, runner_);
      if (result.finding) result.probe = probe;
    }
    // Each makes the case again, so most cases go without.
    if (choice.stop_after_one_probe) return;
  }
}

Examination Examiner::examine(const Case& c, const CheckChoice& choice) const {
  const Conditions conditions = conditions_for(c);
  Outcome outcome = runner_.run(op_, c, conditions);
  Examination result{.finding = std::move(outcome.misconduct),
                     .declined = std::move(outcome.declined)};
  if (outcome.judgement) result.tally = outcome.judgement->tally;
  if (result.tally.out_of_memory > 0) return result;
  ++(result.declined ? result.tally.unsupported : result.tally.cases);
  if (c.recipe) result.tally.working = result.tally.cases;
  if (result.declined || result.finding) return result;
  result.checks = {kInputsCheck, kGuardCheck};
  if (outcome.judgement) {
    examine_recipe(c, choice, *outcome.judgement, result);
    return result;
  }

  const Arithmetic arithmetic = implementation_.arithmetic(c.dtype);
  Trial first{c, std::move(outcome.outputs), op_.expect(c, arithmetic)};
  if (choice.values) {
    result.checks.emplace_back(kValuesCheck);
    result.finding = judge(first.expected, first.outputs, result.tally, conditions.poison);
    if (result.finding) {
      result.evidence = std::move(first);
      return result;
    }
  }

  const ProbeContext context{op_, first, runner_, arithmetic, conditions};
  for (const std::string& probe : choice.probes) {
    ProbeResult probed = run_probe(probe, implementation_, context);
    if (!probed.applied) continue;
    result.checks.push_back(probe);
    result.kinks_left_out += probed.kinks_left_out;
    result.finding = std::move(probed.finding);
    if (result.finding) result.probe = probe;
    if (result.finding || choice.stop_after_one_probe) break;
  }
  return result;
}

}  // namespace backcheck::harness
