#include <algorithm>
#include <set>

#include <backcheck/reports/names.hpp>
#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

std::string in_brackets(const std::string& reason) {
  return reason.empty() ? "" : " (" + reason.substr(0, reason.find('\n')) + ")";
}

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

/// Calls `visit` with each outcome's kernel and the outcome, the verifications first.
void for_each_outcome(const Record& record, const auto& visit) {
  const auto is_named = [&](const KernelName& kernel) {
    return std::ranges::count(record.named, kernel) > 0;
  };
  for (const Verification& v : record.verifications) visit(KernelName{v.op, v.implementation}, v);
  for (const Audit& audit : record.audits) {
    const KernelName kernel{audit.op, audit.implementation};
    if (!audit.is_baseline || is_named(kernel)) visit(kernel, outcome_of(audit));
  }
  for (const Measurement& measurement : record.measurements) {
    for (const Timing& t : measurement.timings) {
      const KernelName kernel{measurement.op, t.name};
      if (t.is_peer && !is_named(kernel)) continue;
      visit(kernel, outcome(name_of(measurement), t.name, t.verdict, "bench", t.note));
    }
  }
}

std::string render_problems(std::span<const Verification> outcomes, const Record& record) {
  std::string text;
  for (const Verification& v : outcomes) {
    if (!is_wrong(v.verdict) && !is_open(v.verdict)) continue;
    text += name_of(v) + ": " + std::string(name_of(v.verdict)) + in_brackets(why(v)) + "\n";
    if (v.failure && !v.failure->replay_command.empty())
      text += "  replay: " + v.failure->replay_command + "\n";
  }
  for (const std::string& gap : gaps_of(record)) text += "INCOMPLETE: " + gap + "\n";
  return text;
}

}  // namespace

std::vector<Verification> outcomes_of(const Record& record) {
  std::vector<Verification> all;
  for_each_outcome(record, [&](const KernelName&, const Verification& v) { all.push_back(v); });
  return all;
}

std::vector<std::string> gaps_of(const Record& record) {
  std::set<std::string> tried;
  std::map<std::string, std::string> excuses;
  for_each_outcome(record, [&](const KernelName& kernel, const Verification& v) {
    if (v.verdict == Verdict::skipped || v.verdict == Verdict::unsupported) {
      excuses.try_emplace(name_of(kernel), v.reason);
    } else {
      tried.insert(name_of(kernel));
    }
  });
  std::vector<std::string> gaps = record.gaps;
  for (const KernelName& kernel : record.named) {
    const std::string name = name_of(kernel);
    if (tried.contains(name)) continue;
    gaps.push_back(name + " was named, but not judged" + in_brackets(excuses[name]));
  }
  if (gaps.empty() && tried.empty()) gaps.emplace_back("nothing was judged");
  return gaps;
}

Standing standing_of(const Record& record, const Comparison& comparison) {
  const std::vector<Verification> outcomes = outcomes_of(record);
  const auto any = [&](bool (*is_so)(Verdict)) {
    return std::ranges::any_of(outcomes, is_so, &Verification::verdict);
  };
  if (any(is_wrong) || comparison.count(Shift::lost) > 0) return Standing::wrong;
  return any(is_open) || !gaps_of(record).empty() ? Standing::incomplete : Standing::held;
}

std::string why(const Verification& outcome) {
  return outcome.failure ? render(outcome.failure->finding) : outcome.reason;
}

std::string render_problems(const Record& record) {
  return render_problems(outcomes_of(record), record);
}

std::string render_other_problems(const Record& record) {
  const std::vector<Verification> outcomes = outcomes_of(record);
  return render_problems(std::span(outcomes).subspan(record.verifications.size()), record);
}

}  // namespace backcheck::reports
