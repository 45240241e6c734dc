// The subject's commands: a plan in, a report out.
#include <algorithm>

#include <backcheck/bench/bench.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/audit.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/harness/working_sizes.hpp>
#include <backcheck/reports/audit_text.hpp>
#include <backcheck/reports/render.hpp>

#include "subject.hpp"

namespace backcheck::python {
namespace {

using harness::Implementation;
using reports::Verdict;

harness::Where where_of(const harness::Operator& op, const Plan& plan) {
  harness::Where where;
  for (const std::string& clause : plan.where) where.add(clause);
  harness::check_where({&op}, where);
  return where;
}

std::vector<DType> dtypes_of(const Plan& plan) {
  std::vector<DType> dtypes;
  dtypes.reserve(plan.dtypes.size());
  for (const std::string& name : plan.dtypes) dtypes.push_back(parse_dtype(name));
  return dtypes;
}

void require_some(const harness::Operator& op, const std::vector<DType>& dtypes) {
  if (!dtypes.empty()) return;
  throw InvalidArgument(op.name + ": no case has both these dtypes and the settings of where");
}

harness::Pattern pattern_of(const harness::Operator& op, const Plan& plan) {
  if (op.takes_patterns) return harness::read_pattern(plan.input);
  throw InvalidArgument("input", "an operator with a graph or a sparse argument", op.name);
}

Verdict overall(const std::vector<Verdict>& verdicts) {
  for (const Verdict verdict : {Verdict::failed, Verdict::flaky, Verdict::interrupted,
                                Verdict::inconclusive, Verdict::passed, Verdict::unsupported}) {
    if (std::ranges::count(verdicts, verdict) > 0) return verdict;
  }
  return Verdict::skipped;
}

/// Names the kernel, so that its rivals' passes cannot stand in for its own in a report.
reports::Record record_of(const Implementation& implementation) {
  return {.named = {{implementation.op, implementation.name}}};
}

reports::Verification skipped(const Implementation& implementation, const std::string& why) {
  return {.op = implementation.op, .implementation = implementation.name, .reason = why};
}

}  // namespace

Report Subject::concluded(reports::Verification verification) const {
  // A function that is made to wait for its inputs would pass this check whatever it did.
  if (kernel_.waits_for_stream && verification.checks.erase(harness::kBusyStreamCheck) > 0) {
    verification.checks_not_run.emplace_back(harness::kBusyStreamCheck);
  }
  reports::Record record = record_of(implementation_);
  record.verifications = {verification};
  return report(std::move(record), verification.verdict, render(verification));
}

Report Subject::verify(const Plan& plan) const {
  harness::VerifyOptions options{.seed = plan.seed,
                                 .cases = plan.cases,
                                 .dtypes = dtypes_of(plan),
                                 .dtypes_are_named = plan.dtypes_are_named,
                                 .where = where_of(op_, plan),
                                 .pattern_name = plan.input,
                                 .jobs = plan.jobs,
                                 .workers = workers(),
                                 .case_folder = plan.case_dir,
                                 .most_shapes = plan.shapes,
                                 .should_stop = workers().should_stop};
  require_some(op_, dtypes_for(op_, options));
  if (plan.seconds > 0) options.time = std::chrono::duration<double>(plan.seconds);
  harness::Pattern pattern;
  if (!plan.input.empty()) options.pattern = &(pattern = pattern_of(op_, plan));
  if (!plan.known_failures.empty()) {
    options.known_failures = harness::read_known_failures(plan.known_failures, builtin());
  }
  if (const auto why = obstacle()) return concluded(skipped(implementation_, *why));
  reports::Verification verification = harness::verify(op_, implementation_, options);
  if (auto& failure = verification.failure; failure && !failure->case_file.empty()) {
    failure->replay_command = kernel_.reword_replay(failure->replay_command, failure->case_file);
  }
  Report found = concluded(std::move(verification));
  if (!plan.input.empty()) found.text += harness::describe_reading(plan.input, pattern);
  return found;
}

Report Subject::replay(const Plan& plan) const {
  const harness::Case c = harness::read_case(plan.case_file, builtin(), &op_).c;
  if (const auto why = obstacle()) return concluded(skipped(implementation_, *why));
  return concluded(harness::replay(op_, implementation_, c, plan.case_file, workers()));
}

Report Subject::audit(const Plan& plan) const {
  harness::AuditOptions options{.seed = plan.seed,
                                .dtypes = dtypes_of(plan),
                                .where = where_of(op_, plan),
                                .jobs = plan.jobs,
                                .workers = workers(),
                                .case_folder = plan.case_dir};
  if (plan.cases > 0) options.cases = plan.cases;
  if (plan.longest_sum > 0) options.longest_sum = plan.longest_sum;
  require_some(op_, dtypes_for(op_, options));
  if (const auto why = obstacle()) return concluded(skipped(implementation_, *why));

  const std::vector<Implementation> others = rivals();
  std::vector<const Implementation*> all{&implementation_};
  for (const Implementation& other : others) {
    if (harness::is_baseline(other)) all.push_back(&other);
  }
  std::vector<reports::Audit> audits =
      plan.case_file.empty()
          ? harness::audit(op_, all, options)
          : harness::audit_case(
                op_, all,
                harness::written_out(op_, harness::read_case(plan.case_file, builtin(), &op_).c),
                plan.case_file, options);

  std::vector<Verdict> verdicts;
  std::string text;
  for (reports::Audit& audit : audits) {
    if (audit.implementation != implementation_.name) continue;
    if (auto& worst = audit.worst; worst && !worst->case_file.empty()) {
      worst->replay_command = kernel_.reword_replay(worst->replay_command, worst->case_file);
    }
    verdicts.push_back(audit.verdict);
    text += render(audit);
  }
  if (audits.size() > 1) text += reports::render_table(audits);
  reports::Record record = record_of(implementation_);
  record.audits = std::move(audits);
  return report(std::move(record), overall(verdicts), text);
}

Report Subject::bench(const Plan& plan, const std::function<void(bool)>& on_timing) const {
  std::string text;
  bench::Options options{.implementations = {&implementation_},
                         .gpu_ordinal = kernel_.place.ordinal,
                         .dtypes = dtypes_of(plan),
                         .repeats = plan.repeats,
                         .python = plan.peers_python,
                         .benchmark_flags = {"--benchmark_filter=" + plan.workloads},
                         .on_measurement = [&](const auto& done) { text += render(done); },
                         .on_timing = on_timing,
                         .program = kernel_.program};
  if (!plan.input.empty()) {
    options.inputs.push_back({std::filesystem::path(plan.input).stem(), pattern_of(op_, plan)});
    if (options.inputs[0].pattern.entries() == 0) {
      throw InvalidArgument(plan.input + ": has no entries to time");
    }
  }
  if (const auto why = obstacle()) return concluded(skipped(implementation_, *why));
  const std::vector<Implementation> others = rivals();
  for (const Implementation& other : others) options.implementations.push_back(&other);

  reports::Record record = record_of(implementation_);
  bench::run(builtin(), options, record);
  std::vector<Verdict> verdicts;
  verdicts.reserve(record.measurements.size());
  for (const auto& measured : record.measurements) verdicts.push_back(measured.timings[0].verdict);
  text += reports::render_ratios(record.measurements);
  if (!plan.input.empty()) text += harness::describe_reading(plan.input, options.inputs[0].pattern);
  return report(std::move(record), overall(verdicts), text);
}

}  // namespace backcheck::python
