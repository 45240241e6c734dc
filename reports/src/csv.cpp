#include <fmt/format.h>

#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>
#include <backcheck/reports/report.hpp>

namespace backcheck::reports {
namespace {

struct Row {
  std::string kind;
  std::string op{};
  std::string implementation{};
  std::string dtype{};
  std::string input{};
  std::string_view verdict{};
  std::string quantity{};
  std::optional<double> value{};
  std::string note{};
};

/// A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe.
std::string cell_of(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_formula = first != std::string_view::npos &&
                          std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c == '\0' ? '?' : c);
  return cell + '"';
}

std::vector<Row> rows_of(const Findings& findings) {
  const Record& record = findings.record;
  std::vector<Row> rows;
  rows.reserve(record.verifications.size());
  for (const Verification& v : record.verifications) {
    rows.push_back({"verify", v.op, v.implementation, "", v.input, name_of(v.verdict), "cases",
                    static_cast<double>(v.total().cases), why(v)});
  }
  for (const Audit& a : record.audits) {
    rows.push_back({a.is_baseline ? "audit baseline" : "audit", a.op, a.implementation, a.dtype,
                    a.input, name_of(a.verdict), "p99_ulps",
                    a.errors.elements > 0 ? std::optional(a.errors.ulps.p99) : std::nullopt,
                    a.reason});
  }
  for (const Measurement& m : record.measurements) {
    for (const Timing& t : m.timings) {
      rows.push_back(
          {t.is_peer ? "bench peer" : "bench", m.op, t.name, m.dtype, m.suite + "/" + m.workload,
           name_of(t.verdict), "median_us",
           t.samples_us.empty() ? std::nullopt : std::optional(quantile(t.samples_us, 0.5)),
           t.note});
    }
  }
  for (const Change& change : findings.comparison.changes) {
    if (change.shift != Shift::lost) continue;
    rows.push_back({.kind = "compare",
                    .input = change.name,
                    .verdict = "regressed",
                    .note = describe(change)});
  }
  for (const std::string& gap : gaps_of(record))
    rows.push_back({.kind = "run", .verdict = "incomplete", .note = gap});
  return rows;
}

}  // namespace

std::string render_csv(const Findings& findings) {
  std::string text = "kind,operator,implementation,dtype,input,verdict,quantity,value,note\r\n";
  for (const Row& r : rows_of(findings)) {
    text += fmt::format("{},{},{},{},{},{},{},{},{}\r\n", r.kind, cell_of(r.op),
                        cell_of(r.implementation), cell_of(r.dtype), cell_of(r.input), r.verdict,
                        r.quantity, r.value ? fmt::to_string(*r.value) : "", cell_of(r.note));
  }
  return text;
}

}  // namespace backcheck::reports
