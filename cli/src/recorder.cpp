#include "recorder.hpp"

#include <algorithm>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/output_file.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/reports/merge.hpp>
#include <backcheck/reports/provenance.hpp>
#include <backcheck/reports/render.hpp>

#include "conclusion.hpp"
#include "interrupts.hpp"

namespace backcheck::cli {
namespace {

constexpr const char* kUnfinished = "the run did not finish";

/// A stream cannot take a draft back. If the file cannot be written, the last write will say so.
void write_draft(const std::string& file, std::string_view contents) {
  try {
    if (!harness::is_stream(file)) harness::write_whole_file(file, contents);
  } catch (const InvalidArgument&) {
    return;
  }
}

}  // namespace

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

void Recorder::expect(const std::vector<reports::KernelName>& named) {
  for (const reports::KernelName& kernel : named) {
    if (std::ranges::count(record_.named, kernel) == 0) record_.named.push_back(kernel);
  }
}

void Recorder::add(const reports::Verification& verification) {
  record_.verifications.push_back(verification);
  if (is_wrong(verification.verdict)) write_so_far(kUnfinished);
  print(reports::render(verification));
}

void Recorder::add(const reports::Audit& audit) {
  record_.audits.push_back(audit);
  if (!is_wrong(audit.verdict)) return;
  // A wrong baseline fails an audit too, and counts only by name.
  expect({{audit.op, audit.implementation}});
  write_so_far(kUnfinished);
}

void Recorder::write_so_far(const std::string& gap) const {
  if (status_of(record_) == Status::wrong) note_wrong_kernel();
  reports::Record partial = record_;
  partial.gaps.push_back(gap);
  if (!flags_.json.empty()) write_draft(flags_.json, reports::to_json(partial));
  if (!flags_.junit.empty()) write_draft(flags_.junit, reports::render_junit(partial));
}

Status Recorder::run(const std::function<void()>& work,
                     const std::function<std::string(const reports::Record&)>& summarize) {
  bool is_bad_input = false;
  try {
    work();
  } catch (const std::exception&) {
    const Error error = current_error();
    is_bad_input = error.status == Status::bad_input;
    if (is_bad_input && reports::subjects_of(record_).empty()) throw;
    // An interruption has a gap of its own, and may have ended the processes that we had started.
    if (!was_interrupted()) record_.gaps.push_back(error.message);
  }
  note_interruption(record_);
  const Status status = status_of(record_);
  for (const std::string& gap : reports::gaps_of(record_)) warn(gap);
  print(summarize(record_));
  if (!flags_.json.empty()) write_output(flags_.json, reports::to_json(record_));
  write_junit({flags_.junit}, record_);
  return is_bad_input && status == Status::machine_cannot ? Status::bad_input : status;
}

Status Recorder::run(const std::function<void()>& work) {
  return run(work,
             [](const auto& record) { return reports::render_summary(record.verifications); });
}

}  // namespace backcheck::cli
