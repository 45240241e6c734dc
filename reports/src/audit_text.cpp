#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/reports/audit_text.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

constexpr int kLabelWidth = 32;

/// In at most 7 characters.
std::string figure(double value) {
  if (value == 0) return "0";
  if (value >= 1e6 || value < 1e-3) return fmt::format("{:.0e}", value);
  return fmt::format("{:.{}f}", value, value < 1 ? 3 : value < 100 ? 1 : 0);
}

bool has_figures(const Audit& audit) {
  return audit.verdict != Verdict::skipped && audit.verdict != Verdict::unsupported &&
         audit.verdict != Verdict::interrupted;
}

std::string heading(const std::string& label) {
  return fmt::format("{:<{}} {:>9} {:^23} {:^23}\n", "", kLabelWidth, "", "ULPs",
                     "share of the bound") +
         fmt::format("{0:<{1}} {2:>9} {3:>7} {4:>7} {5:>7} {3:>7} {4:>7} {5:>7} {6:>6}\n", label,
                     kLabelWidth, "elements", "median", "99%", "worst", "bias");
}

std::string line(const std::string& label, const Errors& e, std::vector<std::string> notes = {}) {
  std::string text = fmt::format("{:<{}} {:>9}", label, kLabelWidth, with_commas(e.elements));
  for (const Quantiles& q : {e.ulps, e.share_of_bound}) {
    for (const double value : {q.median, q.p99, q.worst}) {
      text += fmt::format(" {:>7}", e.elements > 0 ? figure(value) : "-");
    }
  }
  const double bias = e.bias_ulps;
  text += fmt::format(" {:>6}", e.elements == 0 ? "-"
                                : std::abs(bias) < 10
                                    ? fmt::format("{:+.2f}", bias)
                                    : (bias < 0 ? "-" : "+") + figure(std::abs(bias)));
  if (e.wrong > 0) notes.push_back(with_commas(e.wrong) + " WRONG");
  return fmt::format("{}{}{}\n", text, notes.empty() ? "" : "  ", fmt::join(notes, ", "));
}

std::string detail_line(const std::string& label, const Errors& e) {
  if (e.not_finite == 0) return line("  " + label, e);
  return line("  " + label, e, {with_commas(e.not_finite) + " not finite"});
}

std::string ratio_text(const BaselineRatio& ratio) {
  return fmt::format("{}x {}{}",
                     ratio.ratio < 100 ? fmt::format("{:.2f}", ratio.ratio) : figure(ratio.ratio),
                     ratio.baseline, ratio.is_on_target ? "" : " (off target)");
}

std::string render_errors(const Audit& audit) {
  std::string text =
      heading("") +
      detail_line(audit.input.empty() ? "normal values" : "all outputs", audit.errors);
  for (const auto& [name, errors] : audit.outputs) {
    if (audit.outputs.size() > 1) text += detail_line("  " + name, errors);
  }
  for (const auto& [name, errors] : audit.classes) text += detail_line(name + " values", errors);
  for (const auto& [output, points] : audit.growth) {
    for (const auto& [terms, errors] : points) {
      text += detail_line(fmt::format("{}, sums of {}", output, with_commas(terms)), errors);
    }
  }
  return text;
}

std::string render_facts(const Audit& audit) {
  std::string text;
  for (const Trait& trait : audit.arithmetic) {
    const std::string declared =
        trait.inferred == trait.declared ? "as declared" : "declared as " + trait.declared;
    text += fmt::format("  {}: {}, {}{}\n", trait.name, trait.inferred, declared,
                        trait.is_mismatch ? "  MISMATCH" : "");
  }
  if (const Spread& spread = audit.spread; spread.differing > 0) {
    text += fmt::format("  spread: {} of {} elements differ over {} runs, by up to {} ULPs\n",
                        with_commas(spread.differing), with_commas(spread.elements), spread.runs,
                        figure(spread.worst_ulps));
  } else if (spread.runs > 0) {
    text += fmt::format("  spread: the same bits in {} runs\n", spread.runs);
  }
  if (audit.baseline) text += "  99th percentile: " + ratio_text(*audit.baseline) + "\n";
  if (const auto& worst = audit.worst) {
    text += "  worst: " + worst->element + (worst->origin.empty() ? "" : ", in " + worst->origin) +
            "\n";
    if (!worst->replay_command.empty()) text += "  replay: " + worst->replay_command + "\n";
  }
  return text;
}

}  // namespace

std::string render(const Audit& audit) {
  const std::string headline =
      fmt::format("{} on {} in {}{}: {}{}\n", audit.op, audit.implementation, audit.dtype,
                  audit.input.empty() ? "" : " with " + audit.input,
                  is_wrong(audit.verdict) ? "FAILED" : name_of(audit.verdict),
                  audit.reason.empty() ? "" : " (" + audit.reason + ")");
  return has_figures(audit) ? headline + render_errors(audit) + render_facts(audit) + "\n"
                            : headline;
}

std::string render_table(std::span<const Audit> audits) {
  std::string lines;
  std::map<std::string, std::vector<std::string>> absent;  // by the reason
  for (const Audit& audit : audits) {
    if (!has_figures(audit)) {
      auto& names = absent[fmt::format("{} ({})", name_of(audit.verdict), audit.reason)];
      const std::string name =
          audit.implementation + (audit.verdict == Verdict::skipped ? "" : " in " + audit.dtype);
      if (std::ranges::count(names, name) == 0) names.push_back(name);
      continue;
    }
    std::vector<std::string> notes;
    if (audit.verdict != Verdict::passed) {
      notes.emplace_back(is_wrong(audit.verdict) ? "FAILED" : name_of(audit.verdict));
    }
    if (audit.is_baseline) notes.emplace_back("baseline");
    if (audit.baseline) notes.push_back(ratio_text(*audit.baseline));
    lines +=
        line(fmt::format("  {:<8} {}", audit.dtype, audit.implementation), audit.errors, notes);
  }
  if (audits.empty()) return "";
  std::string text = lines.empty() ? audits.front().op + "\n" : heading(audits.front().op) + lines;
  for (const auto& [reason, names] : absent) {
    text += fmt::format("  {}: {}\n", fmt::join(names, ", "), reason);
  }
  return text + "\n";
}

std::string render_summary(std::span<const Audit> audits) {
  std::int64_t compared = 0;
  std::int64_t on_target = 0;
  std::vector<Verification> verdicts;
  for (const Audit& audit : audits) {
    verdicts.push_back({.verdict = audit.verdict});
    compared += audit.baseline ? 1 : 0;
    on_target += audit.baseline && audit.baseline->is_on_target ? 1 : 0;
  }
  const std::string target =
      compared == 0
          ? ""
          : fmt::format("99th percentile within 1.25 times the baseline's, or one ULP: {} of {}\n",
                        on_target, compared);
  return target + render_summary(verdicts);
}

}  // namespace backcheck::reports
