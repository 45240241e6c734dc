// Runs a large case in this process, or has a worker do so.
#include "large/attempt.hpp"

#include <csignal>
#include <sstream>

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <backcheck/bench/large.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/awaiting.hpp>

#include "contender.hpp"

namespace backcheck::bench {
namespace {

using namespace std::chrono_literals;
using reports::Verdict;
using Clock = std::chrono::steady_clock;

constexpr const char* kWorkerFlag = "--backcheck-large-worker";
constexpr const char* kKernelEnded = "ended";
/// For making a case, and for judging it.
constexpr auto kOwnTime = 10min;
constexpr double kGiB = 1 << 30;

const Implementation* forward_for(const Registry& registry, const Operator& op,
                                  const Problem& problem, const std::string& name) {
  if (problem.forward_outputs.empty() || !op.derivative) return nullptr;
  for (const Implementation* forward : registry.implementations(*op.derivative->forward)) {
    if (forward->name == name) return forward;
  }
  throw Unsupported("the case needs saved values from a forward of the same name");
}

Result run_and_judge(const Registry& registry, const Implementation& implementation, Device& device,
                     const Problem& problem, const Resident& resident, const Stopwatch& stopwatch) {
  const Operator& op = registry.find_operator(implementation.op);
  Contender contender(device, problem, resident, implementation,
                      forward_for(registry, op, problem, implementation.name));
  contender.run_forward();
  SampleJudge judge(op, problem, resident.sampled_cases());
  contender.verify(judge, stopwatch.stop);
  const reports::Timing& outcome = contender.timing();
  return {outcome.verdict, judge.tally().elements > 0 ? kValuesCheck : kErrorCheck,
          outcome.verdict == Verdict::passed ? "" : outcome.note, judge.tally()};
}

std::string encode(const Result& r) {
  return fmt::format("{} {} {} {} {}\n{}", static_cast<int>(r.verdict), r.tally.elements,
                     r.tally.exact, r.tally.weak, r.check, r.message);
}

Result decode(const std::string& text) {
  Result r;
  int verdict = 0;
  std::istringstream(text) >> verdict >> r.tally.elements >> r.tally.exact >> r.tally.weak;
  r.verdict = static_cast<Verdict>(verdict);
  const std::size_t end = text.find('\n');
  const std::size_t check = text.rfind(' ', end) + 1;
  r.check = text.substr(check, end - check);
  r.message = text.substr(end + 1);
  return r;
}

}  // namespace

Result attempt_here(const Registry& registry, const Attempt& attempt, const Stopwatch& stopwatch) {
  const Implementation& implementation = attempt.implementation;
  const double memory = static_cast<double>(attempt.memory_bytes) / kGiB;
  bool is_ready = false;
  try {
    const Problem problem =
        large_cases_of(implementation.op).at(attempt.case_index).make(attempt.dtype);
    const double needed = static_cast<double>(problem.bytes_without({})) / kGiB;
    if (implementation.device == DeviceKind::cpu && needed > memory) {
      return {.message =
                  fmt::format("its tensors take {:.1f} GiB, and {:.1f} are free", needed, memory)};
    }
    const auto device = Device::open(implementation.device, attempt.gpu_ordinal);
    const Resident resident(*device, problem);
    // A few values can make a great many products, four of which are given the time of one value.
    std::int64_t values = problem.sparse_products / 4;
    for (const auto& [name, tiled] : problem.values) values += tiled.shape.elements();
    is_ready = true;
    stopwatch.start(values);
    return run_and_judge(registry, implementation, *device, problem, resident, stopwatch);
  } catch (const Unsupported& refusal) {
    return {.verdict = Verdict::unsupported, .message = refusal.what()};
  } catch (const std::bad_alloc&) {
    return {.message = fmt::format("it needs more than the {:.1f} GiB that are free", memory)};
  } catch (const std::exception& error) {
    const std::string message = error.what();
    if (!is_ready || message.find("out of memory") != std::string::npos)
      return {.message = message};
    return {Verdict::failed, kErrorCheck, message};
  }
}

// A worker says how much work it has placed, then that the kernel has ended, and then gives its
// result. It may give the result sooner.
Result attempt_in_worker(const Attempt& attempt, const WorkerOptions& options) {
  const Implementation& implementation = attempt.implementation;
  std::vector<std::string> command = implementation.hosting.worker_command;
  if (command.empty()) command.push_back(this_program().string());
  command.insert(command.end(),
                 {kWorkerFlag, implementation.op, implementation.name,
                  std::to_string(attempt.case_index), std::string(name_of(attempt.dtype)),
                  std::to_string(attempt.gpu_ordinal), std::to_string(attempt.memory_bytes)});
  Subprocess worker(command);
  const auto first = await_message(worker, Clock::now() + kOwnTime, options);
  if (!first) {
    return {.message =
                "before it came to the kernel, its process " + await_end(worker, 1s, options)};
  }
  if (first->find('\n') != std::string::npos) return decode(*first);

  const auto patience = options.patience + std::stoll(*first) / 1000 * 1ms;
  auto deadline = Clock::now() + patience;
  auto reply = await_message(worker, deadline, options);
  const bool has_ended = reply == kKernelEnded;
  if (has_ended) {
    deadline = Clock::now() + kOwnTime;
    reply = await_message(worker, deadline, options);
  }
  if (reply) return decode(*reply);
  if (Clock::now() >= deadline) {
    worker.stop(0ms);
    if (has_ended) return {.message = "the kernel ended, but judging it took too long"};
    return {Verdict::failed, kHangCheck, fmt::format("no result after {} s", patience / 1s)};
  }
  const std::string end = await_end(worker, 60s, options);
  // No fault of a kernel's raises this signal, but the system sends it when memory runs out.
  if (worker.fatal_signal() == SIGKILL) {
    return {.message = "its process was killed, most likely for want of memory"};
  }
  return {Verdict::failed, "crash", "the worker " + end};
}

void serve_if_large_worker(int argc, char** argv, const Registry& registry) {
  constexpr int kOwnArguments = 7;
  if (argc <= kOwnArguments || std::string_view(argv[argc - kOwnArguments]) != kWorkerFlag) return;
  char** own = argv + argc - kOwnArguments;
  const Attempt attempt{registry.find_implementation(registry.find_operator(own[1]), own[2]),
                        std::stoul(own[3]), parse_dtype(own[4]), std::stoi(own[5]),
                        std::stoull(own[6])};
  std::signal(SIGINT, SIG_IGN);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_files{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core_files);
  // The CUDA driver maps memory as it likes, and the card has a limit of its own.
  const rlimit memory{attempt.memory_bytes, attempt.memory_bytes};
  if (attempt.implementation.device == DeviceKind::cpu) ::setrlimit(RLIMIT_DATA, &memory);

  const Channel channel(Channel::kChildDescriptor);
  const Stopwatch stopwatch{[&](std::int64_t values) { channel.send(std::to_string(values)); },
                            [&] { channel.send(kKernelEnded); }};
  channel.send(encode(attempt_here(registry, attempt, stopwatch)));
  std::_Exit(0);
}

}  // namespace backcheck::bench
