#include "report.hpp"

#include <algorithm>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/reports/outcomes.hpp>

#include "history.hpp"

namespace backcheck::cli {
namespace {

namespace fs = std::filesystem;
using reports::Findings;
using reports::NamedRecord;

struct ReportFlags {
  std::vector<std::string> records;
  std::string out;
};

void declare(Flags& flags, ReportFlags& to) {
  flags.list({"record", "RECORD", "Records, or one history folder", true}, to.records);
  flags.text({"--out", "FILE", ".html, .md, .csv, or .xml for JUnit", true}, to.out);
}

using Renderer = std::string (*)(const Findings&);

std::string render_junit(const Findings& findings) {
  return reports::render_junit(findings.record, findings.comparison);
}

Renderer renderer_for(const fs::path& file) {
  const std::string extension = detail::lower_case(file.extension().string());
  if (extension == ".html" || extension == ".htm") return reports::render_html;
  if (extension == ".md") return reports::render_markdown;
  if (extension == ".csv") return reports::render_csv;
  if (extension == ".xml") return render_junit;
  throw InvalidArgument("--out", "a name that ends in .html, .md, .csv or .xml",
                        "'" + file.string() + "'");
}

/// Adds what the record holds to `held`, unless some of it is there already.
bool add_if_new(std::set<std::pair<std::string, int>>& held, const reports::Record& record) {
  const std::set<std::string> subjects = reports::subjects_of(record);
  for (const std::string& subject : subjects) {
    if (held.contains({subject, record.shard.index})) return false;
  }
  for (const std::string& subject : subjects) held.emplace(subject, record.shard.index);
  return true;
}

/// Neighbours in time that repeat nothing are one run, such as shards, or an audit and a benchmark.
Findings runs_among(std::vector<NamedRecord> records) {
  std::ranges::stable_sort(records, {}, [](const NamedRecord& r) { return r.record.time; });
  Findings findings;
  for (auto first = records.begin(), end = first; first != records.end(); first = end) {
    std::set<std::pair<std::string, int>> held;
    while (end != records.end() && end->record.commit == first->record.commit &&
           add_if_new(held, end->record))
      ++end;
    add_run(findings, end - first == 1 ? std::move(*first)
                                       : NamedRecord{first->name, merge_records({first, end})});
  }
  return findings;
}

Status report(const Registry& /*builtin*/, const ReportFlags& flags) {
  require_report_file(flags.out);
  for (const std::string& file : flags.records) harness::require_distinct(flags.out, file);
  std::error_code ignored;
  const bool is_history =
      flags.records.size() == 1 && fs::is_directory(flags.records.front(), ignored);
  const History history(flags.records.front());
  Findings findings = is_history ? history.findings() : runs_among(read_records(flags.records));
  findings.comparison =
      reports::compare(findings.runs, is_history ? history.baseline() : reports::Baseline());
  write_report(flags.out, findings);
  return Status::held;
}

}  // namespace

void require_report_file(const fs::path& file) {
  renderer_for(file);
  harness::require_writable(file);
}

bool is_junit(const fs::path& file) { return renderer_for(file) == render_junit; }

void write_report(const fs::path& file, const Findings& findings) {
  harness::write_whole_file(file, renderer_for(file)(findings));
  print("wrote " + file.string() + "\n");
}

Command report_command() {
  return make_command({"report",
                       "Write records as one HTML page, or as Markdown, CSV or JUnit",
                       {"backcheck report verify.json bench.json --out report.html",
                        "backcheck report backcheck-history --out summary.md"}},
                      declare, report);
}

}  // namespace backcheck::cli
