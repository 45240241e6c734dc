#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/verify.hpp>

#include "recorder.hpp"
#include "selection.hpp"
#include "worker_flags.hpp"

namespace backcheck::cli {
namespace {

struct ReplayFlags {
  std::vector<std::string> cases;
  KernelFlags kernels;
  WorkerFlags workers;
  RecordFlags record;
};

void declare(Flags& flags, ReplayFlags& to) {
  flags.list({"case", "CASE", ".npz files", true}, to.cases);
  to.kernels.declare(flags);
  to.workers.declare(flags);
  to.record.declare(flags, true);
}

Status replay(const Registry& builtin, const ReplayFlags& flags) {
  const Selection selection(builtin, flags.kernels);
  std::vector<std::pair<harness::SavedCase, std::vector<const Implementation*>>> subjects;
  for (const std::string& file : flags.cases) {
    harness::SavedCase saved = harness::read_case(file, selection.registry());
    auto implementations = selection.implementations(*saved.op, saved.implementation);
    subjects.emplace_back(std::move(saved), std::move(implementations));
  }
  const harness::WorkerOptions workers = flags.workers.options(selection);
  Recorder recorder(flags.record, flags.cases, selection.gpu_ordinal());
  for (const auto& subject : subjects) recorder.expect(selection.named(subject.second));

  return recorder.run([&] {
    selection.require_machine();
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      const auto& [saved, implementations] = subjects[i];
      for (const Implementation* implementation : implementations) {
        recorder.add(harness::replay(*saved.op, *implementation, saved.c, flags.cases[i], workers));
      }
    }
  });
}

}  // namespace

Command replay_command() {
  return make_command({"replay",
                       "Judge saved cases again, by every check",
                       {"backcheck replay backcheck-cases/*.npz --impl cuda"}},
                      declare, replay);
}

}  // namespace backcheck::cli
