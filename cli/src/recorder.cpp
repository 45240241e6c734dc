#include "recorder.hpp"

#include <algorithm>

#include <backcheck/harness/device.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/reports/provenance.hpp>
#include <backcheck/reports/render.hpp>

namespace backcheck::cli {

using reports::Verdict;
using reports::Verification;

void RecordFlags::declare(Flags& flags, bool with_junit) {
  flags.text({"--json", "FILE", "Write the result record"}, json);
  if (with_junit) flags.text({"--junit", "FILE", "Write JUnit XML"}, junit);
}

Recorder::Recorder(RecordFlags flags, const std::vector<std::string>& inputs, int gpu_ordinal)
    : flags_(std::move(flags)) {
  harness::require_distinct(flags_.json, flags_.junit);
  for (const std::string& file : {flags_.json, flags_.junit}) {
    if (!file.empty()) harness::require_writable(file);
    for (const std::string& input : inputs) harness::require_distinct(file, input);
  }
  const harness::GpuInfo gpu = harness::find_gpu(gpu_ordinal);
  record_.machine = {BACKCHECK_VERSION, gpu.card, gpu.driver, gpu.runtime,
                     harness::available_cores()};
  if (!flags_.json.empty()) reports::stamp(record_);
}

void Recorder::add(const Verification& verification) {
  print(reports::render(verification));
  record_.verifications.push_back(verification);
}

void Recorder::write_files() const {
  if (!flags_.json.empty()) harness::write_whole_file(flags_.json, reports::to_json(record_));
  if (!flags_.junit.empty())
    harness::write_whole_file(flags_.junit, reports::render_junit(record_));
}

void Recorder::write_so_far() const {
  if (flags_.json.empty()) return;
  reports::Record partial = record_;
  partial.gaps.emplace_back("the benchmark did not finish");
  harness::write_whole_file(flags_.json, reports::to_json(partial));
}

Status Recorder::conclude() const {
  const auto& all = record_.verifications;
  print(reports::render_summary(all));
  write_files();
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(all, verdict, &Verification::verdict);
  };
  if (std::ranges::any_of(all, reports::is_wrong, &Verification::verdict)) return Status::wrong;
  if (count(Verdict::interrupted) > 0 || !record_.gaps.empty()) return Status::interrupted;
  const bool has_judged = count(Verdict::passed) + count(Verdict::known_failure) > 0;
  return has_judged && count(Verdict::inconclusive) == 0 ? Status::held : Status::machine_cannot;
}

}  // namespace backcheck::cli
