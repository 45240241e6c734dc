#include <backcheck/reports/names.hpp>
#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

Verification outcome(const std::string& subject, const std::string& implementation, Verdict verdict,
                     const std::string& check, const std::string& message) {
  Verification v{
      .op = subject, .implementation = implementation, .verdict = verdict, .reason = message};
  if (is_wrong(verdict)) v.failure = Failure{.finding = {check, message}, .origin = check};
  return v;
}

Verification outcome_of(const Audit& audit) {
  Verification v = outcome(audit.op + "/" + audit.dtype, audit.implementation, audit.verdict,
                           "audit", audit.reason);
  v.input = audit.input;
  v.seconds = audit.seconds;
  if (v.failure && audit.worst) {
    v.failure->origin = audit.worst->origin;
    v.failure->diagnosis = {audit.worst->element};
    v.failure->case_file = audit.worst->case_file;
    v.failure->replay_command = audit.worst->replay_command;
  }
  return v;
}

}  // namespace

std::vector<Verification> outcomes_of(const Record& record) {
  std::vector<Verification> all = record.verifications;
  for (const Audit& audit : record.audits) {
    if (!audit.is_baseline) all.push_back(outcome_of(audit));
  }
  for (const Measurement& measurement : record.measurements) {
    for (const Timing& t : measurement.timings) {
      if (!t.is_peer)
        all.push_back(outcome(name_of(measurement), t.name, t.verdict, "bench", t.note));
    }
  }
  return all;
}

Standing standing_of(const Record& record, const Comparison& comparison) {
  bool is_whole = record.gaps.empty();
  bool has_judged = false;
  for (const Verification& v : outcomes_of(record)) {
    if (is_wrong(v.verdict)) return Standing::wrong;
    is_whole &= !is_open(v.verdict);
    has_judged |= v.verdict == Verdict::passed || v.verdict == Verdict::known_failure;
  }
  if (comparison.count(Shift::lost) > 0) return Standing::wrong;
  return is_whole && has_judged ? Standing::held : Standing::incomplete;
}

std::string why(const Verification& outcome) {
  return outcome.failure ? render(outcome.failure->finding) : outcome.reason;
}

std::string render_problems(const Record& record) {
  std::string text;
  for (const Verification& v : outcomes_of(record)) {
    if (!is_wrong(v.verdict) && !is_open(v.verdict)) continue;
    const std::string reason = why(v);
    text += name_of(v) + ": " + std::string(name_of(v.verdict)) +
            (reason.empty() ? "" : " (" + reason.substr(0, reason.find('\n')) + ")") + "\n";
    if (v.failure && !v.failure->replay_command.empty())
      text += "  replay: " + v.failure->replay_command + "\n";
  }
  for (const std::string& gap : record.gaps) text += "INCOMPLETE: " + gap + "\n";
  return text;
}

std::string render_junit(const Record& record, const Comparison& comparison) {
  Record all{.verifications = outcomes_of(record)};
  for (const Change& change : comparison.changes) {
    all.verifications.push_back(outcome(
        "comparison", change.name, change.shift == Shift::lost ? Verdict::failed : Verdict::passed,
        "regression", describe(change)));
  }
  // A CI server shows a run with skipped tests as a pass.
  for (const std::string& gap : record.gaps) {
    all.verifications.push_back(outcome("run", gap, Verdict::failed, "incomplete", gap));
  }
  return render_junit(all);
}

}  // namespace backcheck::reports
