// Runs a closure in the caller's own process, where a crash can only leave a note behind.
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include <unistd.h>

#include "run/executor.hpp"
#include "run/worker.hpp"

namespace backcheck::harness {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

thread_local std::string next_note;

/// While it lives, a fatal signal prints the note, and then goes to the handler that it had.
class CrashNote {
 public:
  CrashNote() {
    const std::string* none = nullptr;
    if (!current.compare_exchange_strong(none, &next_note)) return;  // another runner has them
    has_signals_ = true;
    struct sigaction action{};
    action.sa_handler = print;
    for (std::size_t i = 0; i < kFatalSignals.size(); ++i) {
      ::sigaction(kFatalSignals[i], &action, &before[i]);
    }
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() {
    if (!has_signals_) return;
    restore();
    current = nullptr;
  }

 private:
  static void restore() {
    for (std::size_t i = 0; i < kFatalSignals.size(); ++i) {
      ::sigaction(kFatalSignals[i], &before[i], nullptr);
    }
  }

  static void print(int signal) {
    const std::string* note = current;
    if (note != nullptr) std::ignore = ::write(STDERR_FILENO, note->data(), note->size());
    restore();
    std::ignore = std::raise(signal);
  }

  static inline std::atomic<const std::string*> current = nullptr;
  static inline std::array<struct sigaction, kFatalSignals.size()> before{};
  bool has_signals_ = false;
};

class LocalRunner : public Runner {
 public:
  LocalRunner(const Implementation& implementation, const WorkerOptions& options)
      : implementation_(implementation),
        options_(options),
        executor_(implementation.device, options.gpu_ordinal) {}

  Outcome run(const Operator& op, const Case& c, const Conditions& conditions) override {
    if (op.name != implementation_.op) return {.declined = "it computes " + implementation_.op};
    const Job job = make_job(op, c, conditions, implementation_.habits, options_);
    const std::scoped_lock turn(mutex_);
    if (options_.should_stop && options_.should_stop()) throw Interrupted();
    const CrashNote note;
    return as_asked(executor_.run(implementation_, job), c);
  }

 private:
  const Implementation& implementation_;
  WorkerOptions options_;
  std::mutex mutex_;
  Executor executor_;
};

}  // namespace

void set_crash_note(std::string note) { next_note = std::move(note); }

std::unique_ptr<Runner> make_local_runner(const Implementation& implementation,
                                          const WorkerOptions& options) {
  return std::make_unique<LocalRunner>(implementation, options);
}

std::unique_ptr<Runner> make_runner(const Implementation& implementation,
                                    const WorkerOptions& options) {
  return implementation.hosting.in_process ? make_local_runner(implementation, options)
                                           : make_worker_runner(implementation, options);
}

}  // namespace backcheck::harness
