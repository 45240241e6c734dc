// The parent's side: it keeps the case, so a worker's death costs only the worker.
#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/awaiting.hpp>
#include <backcheck/harness/working_sizes.hpp>

#include "run/sanitizer.hpp"
#include "run/wire.hpp"
#include "run/worker.hpp"

namespace backcheck::harness {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kStartPatience = 2min;
constexpr Clock::duration kLeastPatience = 250ms;
constexpr int kSlowestCallsInAHang = 4;

struct Worker {
  std::optional<SanitizerLog> log;
  std::unique_ptr<Subprocess> process;
  std::thread::id last_caller;
};

[[noreturn]] void throw_for_no_start(const std::string& ending) {
  // As on our own command line, that status means bad input, and the worker has said what it was.
  if (ending.ends_with("status 2")) throw InvalidArgument("a worker could not load the kernel");
  throw DeviceError("a worker did not start: it " + ending);
}

/// A card switches between busy processes at each of their waits, so workers take whole turns.
std::mutex& turns_on(int gpu_ordinal) {
  static std::array<std::mutex, 16> cards;
  return cards.at(gpu_ordinal % cards.size());
}

class WorkerRunner : public Runner {
 public:
  WorkerRunner(const Implementation& implementation, WorkerOptions options)
      : implementation_(implementation), options_(std::move(options)) {}

  Outcome run(const Operator& op, const Case& c, const Conditions& conditions) override {
    const std::string job = encode(make_job(op, c, conditions, implementation_, options_));
    const bool is_on_gpu = implementation_.device == DeviceKind::cuda;
    std::unique_lock worker_turn(only_worker_, std::defer_lock);
    if (is_on_gpu) worker_turn.lock();

    if (options_.should_stop && options_.should_stop()) throw Interrupted();
    if (!options_.sanitizer.empty()) std::call_once(is_watched_, [&] { prove_watched(); });
    std::unique_ptr<Worker> worker = take_worker();
    std::unique_lock card_turn(turns_on(options_.gpu_ordinal), std::defer_lock);
    if (is_on_gpu) card_turn.lock();
    const auto start = Clock::now();
    Outcome outcome = exchange(*worker->process, job, patience_for(op, c));
    if (worker->log) {
      // A kernel may refuse a bad index by an assertion, of which the tool then tells.
      auto report = worker->log->finding(conditions.bad_index.has_value());
      if (report) outcome = {.misconduct = std::move(report)};
    }
    // After other misconduct its memory or its CUDA context may be spoilt.
    if (!outcome.misconduct || outcome.misconduct->check == kErrorCheck) {
      const std::scoped_lock lock(mutex_);
      slowest_call_ = std::max(slowest_call_, Clock::now() - start);
      worker->last_caller = std::this_thread::get_id();
      idle_.push_back(std::move(worker));
    }
    return as_asked(std::move(outcome), c);
  }

  void restart() override {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

  void shorten_timeout() override {
    const std::scoped_lock lock(mutex_);
    is_patient_ = false;
  }

 private:
  void prove_watched() const {
    const std::unique_ptr<Worker> worker = start_worker();
    Job job;
    job.planted_for = options_.sanitizer;
    exchange(*worker->process, encode(job), kStartPatience);
    if (worker->log) worker->log->require_report(implementation_.device, options_.sanitizer);
  }

  Clock::duration patience_for(const Operator& op, const Case& c) {
    std::int64_t values = c.input_elements();
    if (c.recipe) {
      // The worker makes and judges it too.
      const Cost cost = op.working->cost(c);
      const double terms_a_value = implementation_.device == DeviceKind::cuda ? 1e5 : 10;
      values = static_cast<std::int64_t>(cost.elements + cost.terms / terms_a_value);
    }
    const Clock::duration usual = (options_.patience + values / 1000 * 1ms) *
                                  (is_under_sanitizer(options_) ? kSanitizerSlowdown : 1);
    const std::scoped_lock lock(mutex_);
    if (is_patient_) return usual;
    return std::min(usual, std::max(kLeastPatience, kSlowestCallsInAHang * slowest_call_));
  }

  Outcome exchange(Subprocess& process, const std::string& job, Clock::duration patience) const {
    const auto deadline = Clock::now() + patience;
    process.channel().send(job);
    if (const auto message = await_message(process, deadline, options_)) return open(*message);
    if (Clock::now() < deadline) {
      return {.misconduct = Finding{"crash", "the worker " + await_end(process, 5s, options_)}};
    }
    process.stop(0ms);
    const double seconds = std::chrono::duration<double>(patience).count();
    return {.misconduct = Finding{kHangCheck, fmt::format("no result after {:.3g} s", seconds)}};
  }

  static Outcome open(const std::string& message) {
    Reply reply = decode_reply(message);
    if (reply.machine_fault) throw DeviceError(*reply.machine_fault);
    return std::move(reply.outcome);
  }

  /// A thread gets the worker that it had, where the probes expect the kernel's state to be.
  std::unique_ptr<Worker> take_worker() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      auto chosen = std::ranges::find(idle_, std::this_thread::get_id(), &Worker::last_caller);
      if (chosen == idle_.end()) chosen = idle_.begin();
      auto worker = std::move(*chosen);
      idle_.erase(chosen);
      return worker;
    }
    return start_worker();
  }

  std::unique_ptr<Worker> start_worker() const {
    auto worker = std::make_unique<Worker>();
    std::vector<std::string> command;
    if (!options_.sanitizer.empty()) {
      command = worker->log.emplace().command(implementation_.device, options_.sanitizer);
    }
    const std::vector<std::string>& program = implementation_.hosting.worker_command;
    if (program.empty()) command.push_back(this_program().string());
    command.insert(command.end(), program.begin(), program.end());
    command.insert(command.end(), {kWorkerFlag, implementation_.op, implementation_.name,
                                   std::to_string(options_.gpu_ordinal)});
    worker->process = std::make_unique<Subprocess>(command);
    Subprocess& process = *worker->process;
    const auto ready = await_message(process, Clock::now() + kStartPatience, options_);
    if (!ready) throw_for_no_start(await_end(process, 5s, options_));
    open(*ready);
    return worker;
  }

  const Implementation& implementation_;
  WorkerOptions options_;
  std::once_flag is_watched_;
  std::mutex only_worker_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;
  Clock::duration slowest_call_{};
  bool is_patient_ = true;
};

}  // namespace

std::unique_ptr<Runner> make_worker_runner(const Implementation& implementation,
                                           const WorkerOptions& options) {
  return std::make_unique<WorkerRunner>(implementation, options);
}

}  // namespace backcheck::harness
