// Runs a closure in the caller's own process, where a crash can only leave a note behind.
#include <mutex>

#include <backcheck/harness/crash_note.hpp>

#include "run/executor.hpp"
#include "run/worker.hpp"

namespace backcheck::harness {
namespace {

class LocalRunner : public Runner {
 public:
  LocalRunner(const Implementation& implementation, const WorkerOptions& options)
      : implementation_(implementation),
        options_(options),
        executor_(implementation.device, options.gpu_ordinal) {}

  Outcome run(const Operator& op, const Case& c, const Conditions& conditions) override {
    if (op.name != implementation_.op) return {.declined = "it computes " + implementation_.op};
    const Job job = make_job(op, c, conditions, implementation_, options_);
    const std::scoped_lock turn(mutex_);
    if (options_.should_stop && options_.should_stop()) throw Interrupted();
    const CrashNote note;
    return as_asked(executor_.run(op, implementation_, job), c);
  }

 private:
  const Implementation& implementation_;
  WorkerOptions options_;
  std::mutex mutex_;
  Executor executor_;
};

}  // namespace

std::unique_ptr<Runner> make_local_runner(const Implementation& implementation,
                                          const WorkerOptions& options) {
  if (!options.sanitizer.empty()) {
    throw InvalidArgument("a sanitizer needs a kernel that a worker can load, not a closure");
  }
  return std::make_unique<LocalRunner>(implementation, options);
}

std::unique_ptr<Runner> make_runner(const Implementation& implementation,
                                    const WorkerOptions& options) {
  return implementation.hosting.in_process ? make_local_runner(implementation, options)
                                           : make_worker_runner(implementation, options);
}

}  // namespace backcheck::harness
