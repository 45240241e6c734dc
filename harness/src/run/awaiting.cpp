#include <algorithm>
#include <csignal>
#include <thread>

#include <backcheck/harness/awaiting.hpp>

namespace backcheck::harness {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a signal that ended a worker may take to reach this process too.
constexpr auto kSignalLag = 2s;
constexpr auto kSignalPoll = 10ms;

bool is_stopped(const WorkerOptions& options) {
  return options.should_stop && options.should_stop();
}

}  // namespace

std::optional<std::string> await_message(Subprocess& worker, Channel::Deadline deadline,
                                         const WorkerOptions& options) {
  const auto stop_if_asked = [&] {
    if (!is_stopped(options)) return;
    worker.stop(0ms);
    throw Interrupted();
  };
  while (!worker.channel().is_ready_by(std::min(deadline, Clock::now() + 100ms))) {
    stop_if_asked();
    if (Clock::now() >= deadline) return std::nullopt;
  }
  auto message = worker.channel().receive(deadline);
  stop_if_asked();
  return message;
}

std::string await_end(Subprocess& worker, std::chrono::milliseconds grace,
                      const WorkerOptions& options) {
  std::string ending = worker.stop(grace);
  // A terminal or a scheduler signals every process of a job, in any order.
  const auto signal = worker.fatal_signal();
  const bool may_be_next =
      options.should_stop && (signal == SIGINT || signal == SIGTERM || signal == SIGHUP);
  for (auto polls = may_be_next ? kSignalLag / kSignalPoll : 0; !is_stopped(options); --polls) {
    if (polls == 0) return ending;
    std::this_thread::sleep_for(kSignalPoll);
  }
  throw Interrupted();
}

}  // namespace backcheck::harness
