#include <algorithm>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

#include "nightly_steps.hpp"
#include "report.hpp"
#include "worker_flags.hpp"

namespace backcheck::cli {
namespace {

namespace fs = std::filesystem;
using reports::Outline;
using reports::Record;

void declare(Flags& flags, NightlyFlags& to) {
  flags.list({"op", "OP", "Operators; all by default"}, to.ops);
  flags.text({"--history", "DIR", "Where the runs are kept"}, to.history);
  flags.list(
      {"--out", "FILE", "A report, as `report` writes it; by default report.html in the history"},
      to.out);
  to.record.declare(flags, true);
  to.kernels.declare(flags);
  flags.names({"--skip", "STEP", "Leave out verify, audit or bench"}, to.skipped);
  flags.names({"--dtype", "T", "Value types; each step's own by default"}, to.dtypes);
  flags.count({"--jobs", "N", "For verify and audit"}, to.jobs, 1024);
  flags.count({"--cases", "N", "For verify"}, to.cases);
  flags.text({"--seed", "S", "For verify"}, to.seed);
  flags.text({"--known-failures", "FILE", "For verify"}, to.known_failures);
  flags.text({"--saved-cases", "DIR", "For verify"}, to.saved_cases);
  flags.list({"--input", "FILE", "For bench"}, to.inputs);
  flags.count({"--repeats", "N", "For bench"}, to.repeats, 100'000);
  flags.toggle("--no-peers", to.no_peers, "For bench");
  flags.text({"--benchmark_filter", "REGEX", "For bench"}, to.filter);
  flags.text({"--retime", "T", "How long rows that are slow on the CPU are timed again"},
             to.retime);
}

/// What a step would refuse only after the others have run.
void check_flags(const NightlyFlags& flags, const Selection& selection) {
  selection.operators(flags.ops);
  parse_dtypes(flags.dtypes);
  parse_seed(flags.seed);
  parse_time("--retime", flags.retime);
  for (const std::string& step : flags.skipped) {
    if (std::ranges::count(kSteps, step) == 0)
      throw InvalidArgument("--skip", "verify, audit or bench", "'" + step + "'");
  }
  if (std::set(flags.skipped.begin(), flags.skipped.end()).size() == kSteps.size()) {
    throw InvalidArgument("--skip leaves no step to run");
  }
  for (const std::string& input : flags.inputs) {
    if (!fs::exists(input))
      throw InvalidArgument("--input", "a file that exists", "'" + input + "'");
  }
  selection.require_machine();
}

void write_files(const Words& documents, const RecordFlags& files,
                 const reports::Findings& findings) {
  for (const std::string& file : documents) write_report(file, findings);
  if (!files.json.empty()) harness::write_whole_file(files.json, reports::to_json(findings.record));
  if (!files.junit.empty()) {
    harness::write_whole_file(files.junit,
                              reports::render_junit(findings.record, findings.comparison));
  }
}

Status nightly(const Registry& builtin, const NightlyFlags& flags) {
  KernelFlags kernels = flags.kernels;
  kernels.with_builtin = true;
  const Selection selection(builtin, kernels);
  check_flags(flags, selection);
  const History history(flags.history);
  const FileLock lock = history.lock_for_run();
  const Words documents =
      flags.out.empty() ? Words{fs::path(flags.history) / "report.html"} : flags.out;
  for (const std::string& file : documents) require_report_file(file);
  for (const std::string& file : {flags.record.json, flags.record.junit}) {
    if (!file.empty()) harness::require_writable(file);
  }
  history.baseline();
  history.tidy();

  reports::Findings findings{.runs = history.outlines()};
  Record record = run_steps(flags, history, findings.runs);
  const auto with_gpu =
      std::ranges::find_if(findings.runs, [](const Outline& run) { return !run.card.empty(); });
  if (record.machine.card.empty() && with_gpu != findings.runs.end() &&
      selection.device() != DeviceKind::cpu) {
    record.gaps.push_back("no GPU was found, but the run " + with_gpu->name +
                          " had one: " + with_gpu->card);
  }
  const std::string run = history.add(record);
  fs::remove_all(history.scratch());

  add_run(findings, {run, record});
  findings.comparison = reports::compare(findings.runs, history.baseline());
  print("== nightly\nadded " + history.record_file(run).string() + "\n" +
        reports::render_problems(record) + reports::render(findings.comparison) +
        reports::render_summary(reports::outcomes_of(record)));
  const Status status = status_of(record, findings.comparison);
  try {
    write_files(documents, flags.record, findings);
  } catch (const InvalidArgument& error) {
    // The names were checked at the start, so it is the disk, which must not hide a wrong kernel.
    warn(error.what());
    return status == Status::wrong ? status : Status::machine_cannot;
  }
  return status;
}

}  // namespace

Command nightly_command() {
  return make_command({"nightly",
                       "Verify, audit and time, add to a history, compare, and write the report",
                       {"backcheck nightly --require-gpu --history /srv/backcheck",
                        "backcheck nightly --suite team.json --out report.html --out summary.md"}},
                      declare, nightly);
}

}  // namespace backcheck::cli
