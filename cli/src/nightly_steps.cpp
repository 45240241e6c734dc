#include "nightly_steps.hpp"

#include <algorithm>

#include <backcheck/core/error.hpp>
#include <backcheck/reports/provenance.hpp>

#include "conclusion.hpp"
#include "interrupts.hpp"
#include "retiming.hpp"
#include "step_process.hpp"
#include "worker_flags.hpp"

namespace backcheck::cli {
namespace {

namespace fs = std::filesystem;
using reports::Outline;
using reports::Record;

/// Leaves out the suites that vary others, or that `verify --large` covers, to keep a run short.
constexpr const char* kUsualWorkloads = "-/(uniform|balance|odd-widths|exact|huge)/";

Words command_for(std::string_view step, const NightlyFlags& flags) {
  Words words{program_invocation_name, std::string(step)};
  words.insert(words.end(), flags.ops.begin(), flags.ops.end());
  const auto add = [&](const std::string& flag, const std::string& value) {
    if (!value.empty()) words.push_back(flag + "=" + value);
  };
  const auto add_count = [&](const std::string& flag, std::int64_t count) {
    if (count > 0) add(flag, std::to_string(count));
  };
  const KernelFlags& kernels = flags.kernels;
  for (const std::string& name : kernels.implementations) add("--impl", name);
  add("--device", kernels.device);
  for (const std::string& plugin : kernels.plugins) add("--plugin", plugin);
  add("--suite", kernels.suite);
  for (const std::string& function : kernels.functions) add("--function", function);
  add("--python", kernels.python);
  add("--framework", kernels.framework);
  add("--arithmetic", kernels.arithmetic);
  add("--habits", kernels.habits);
  if (kernels.deterministic) words.emplace_back("--deterministic");
  words.emplace_back("--with-builtin");
  for (const std::string& dtype : flags.dtypes) add("--dtype", dtype);
  if (step == "bench") {
    for (const std::string& input : flags.inputs) add("--input", input);
    add_count("--repeats", flags.repeats);
    if (flags.no_peers) words.emplace_back("--no-peers");
    add("--benchmark_filter", flags.filter.value_or(kUsualWorkloads));
    return words;
  }
  add_count("--jobs", flags.jobs);
  add("--case-dir", fs::path(flags.history) / (step == "audit" ? "worst-cases" : "cases"));
  if (step == "verify") {
    add_count("--cases", flags.cases.value_or(0));
    add("--seed", flags.seed.value_or(""));
    add("--known-failures", flags.known_failures);
    add("--saved-cases", flags.saved_cases);
    add("--shard", "1/1");  // even as a task of a Slurm array
  }
  return words;
}

void retime_slow_rows(Record& timed, const std::vector<Outline>& earlier, const History& history,
                      NightlyFlags flags, Words& gaps) {
  retime(timed, earlier, history.baseline(), parse_time("--retime", flags.retime),
         [&](const std::string& filter) -> std::optional<Record> {
           if (was_interrupted()) return std::nullopt;
           flags.filter = filter;
           return StepProcess(command_for("bench", flags), history.scratch()).finish(gaps);
         });
}

}  // namespace

Record run_steps(const NightlyFlags& flags, const History& history,
                 const std::vector<Outline>& earlier) {
  Record start;
  reports::stamp(start);
  std::vector<reports::NamedRecord> parts;
  Words gaps;
  const auto is_wanted = [&](std::string_view step) {
    return std::ranges::count(flags.skipped, step) == 0;
  };
  // Verifying mostly waits for the GPU, and auditing for the cores. Only timing needs the machine.
  std::optional<StepProcess> audit;
  if (is_wanted("verify") && is_wanted("audit")) {
    audit.emplace(command_for("audit", flags), history.scratch(), StepProcess::Output::held);
  }
  for (const std::string_view step : kSteps) {
    const bool has_begun = step == "audit" && audit;
    if (!is_wanted(step) || (was_interrupted() && !has_begun)) continue;
    try {
      std::optional<Record> record =
          has_begun ? audit->finish(gaps)
                    : StepProcess(command_for(step, flags), history.scratch()).finish(gaps);
      if (!record) continue;
      // The checkout may change while we run.
      record->commit = start.commit;
      parts.push_back({std::string(step), std::move(*record)});
      if (step == "bench") retime_slow_rows(parts.back().record, earlier, history, flags, gaps);
    } catch (const std::exception&) {
      gaps.push_back(std::string(step) + ": " + current_error().message);
    }
  }
  if (parts.empty()) throw DeviceError("no step left a record, so none is added to the history");
  Record whole = merge_records(parts);
  whole.time = start.time;
  whole.command = start.command;
  whole.gaps.insert(whole.gaps.end(), gaps.begin(), gaps.end());
  note_interruption(whole);
  return whole;
}

}  // namespace backcheck::cli
