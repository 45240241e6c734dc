#include <algorithm>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/render.hpp>

#include "conclusion.hpp"
#include "interrupts.hpp"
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
}

Words documents_of(const NightlyFlags& flags) {
  return flags.out.empty() ? Words{fs::path(flags.history) / "report.html"} : flags.out;
}

Words junit_files(const NightlyFlags& flags) {
  Words files{flags.record.junit};
  std::ranges::copy_if(flags.out, std::back_inserter(files), is_junit);
  return files;
}

void write_files(const NightlyFlags& flags, const reports::Findings& findings) {
  if (!flags.record.json.empty())
    write_output(flags.record.json, reports::to_json(findings.record));
  for (const std::string& file : documents_of(flags)) {
    if (!is_junit(file)) attempt_output([&] { write_report(file, findings); });
  }
  for (const auto& file : write_junit(junit_files(flags), findings.record, findings.comparison)) {
    if (file != flags.record.junit) print("wrote " + file + "\n");
  }
}

Status run_night(const NightlyFlags& flags, const Selection& selection) {
  selection.require_machine();
  const History history(flags.history);
  const FileLock lock = history.lock_for_run();
  for (const std::string& file : documents_of(flags)) require_report_file(file);
  for (const std::string& file : {flags.record.json, flags.record.junit}) {
    if (!file.empty()) harness::require_writable(file);
  }
  history.baseline();
  history.tidy();

  reports::Findings findings{.runs = history.outlines()};
  catch_interrupts();
  Record record = run_steps(flags, history, findings.runs);
  const auto with_gpu =
      std::ranges::find_if(findings.runs, [](const Outline& run) { return !run.card.empty(); });
  if (record.machine.card.empty() && with_gpu != findings.runs.end() &&
      selection.device() != DeviceKind::cpu) {
    record.gaps.push_back("no GPU was found, but the run " + with_gpu->name +
                          " had one: " + with_gpu->card);
  }
  print("== nightly\n");
  std::string run = record.time;
  attempt_output([&] {
    run = history.add(record);
    print("added " + history.record_file(run).string() + "\n");
    fs::remove_all(history.scratch());
  });

  add_run(findings, {run, record});
  attempt_output(
      [&] { findings.comparison = reports::compare(findings.runs, history.baseline()); });
  print(reports::render_problems(record) + reports::render(findings.comparison) +
        reports::render_summary(reports::outcomes_of(record)));
  write_files(flags, findings);
  return status_of(record, findings.comparison);
}

Status nightly(const Registry& builtin, const NightlyFlags& flags) {
  KernelFlags kernels = flags.kernels;
  kernels.with_builtin = true;
  const Selection selection(builtin, kernels);
  check_flags(flags, selection);
  try {
    return run_night(flags, selection);
  } catch (const std::exception&) {
    const Error error = current_error();
    if (error.status == Status::bad_input) throw;
    warn(error.message);
    // Or last night's file would stand for this one.
    const Record nothing{.gaps = {error.message}};
    write_junit(junit_files(flags), nothing);
    return status_of(nothing);
  }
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
