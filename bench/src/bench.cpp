// Each workload is one Google Benchmark. An iteration times every implementation in turn, and the
// peers run straight before and after the iterations.
#include <algorithm>
#include <deque>

#include <benchmark/benchmark.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/runner.hpp>
#include <backcheck/reports/render.hpp>

#include "ceilings.hpp"
#include "contender.hpp"
#include "peers.hpp"
#include "turns.hpp"

namespace backcheck::bench {
namespace {

class Timekeeper {
 public:
  Timekeeper(const Registry& registry, const Options& options, reports::Record& record)
      : registry_(registry),
        options_(options),
        record_(record),
        kind_(options.implementations.front()->device),
        device_(Device::open(kind_, options.gpu_ordinal)) {}

  std::vector<Workload> workloads() const {
    std::vector<Workload> all;
#define WORKLOADS_OF(family) family##_workloads,
    for (const auto family : {BACKCHECK_FOR_EACH_FAMILY(WORKLOADS_OF)}) {
      for (Workload& workload : family(options_, kind_)) {
        if (std::ranges::count(options_.implementations, workload.op, &Implementation::op) > 0 &&
            std::ranges::count(registry_.find_operator(workload.op).dtypes({}), workload.dtype) >
                0) {
          all.push_back(std::move(workload));
        }
      }
    }
    return all;
  }

  void measure(const Workload& workload, benchmark::State& state) {
    if (is_stopped()) throw harness::Interrupted();
    const Operator& op = registry_.find_operator(workload.op);
    const Problem problem = workload.make();
    const double floor = floor_us(problem);
    Peers* peers = peers_for(problem);
    const Resident resident(*device_, problem);
    std::deque<Contender> contenders = set_up(op, problem, resident);
    contenders.front().run_forward();
    SampleJudge judge(op, problem, resident.sampled_cases());

    const int peer_repeats = (options_.repeats + 1) / 2;
    auto variants = peers != nullptr ? peers->start(op.name, problem, judge, peer_repeats)
                                     : std::vector<PeerVariant>();
    std::vector<Lane> lanes;
    for (Contender& contender : contenders) {
      const auto time_once = [&] {
        const auto sample = contender.time_once();
        if (&contender == &contenders.front()) state.SetIterationTime(1e-6 * sample.value_or(0));
      };
      lanes.push_back(
          {[&] { contender.verify(judge); }, time_once, [&] { return contender.timing(); }});
    }

    reports::Measurement measurement{workload.suite, workload.name,
                                     op.name,        std::string(name_of(workload.dtype)),
                                     problem.sizes,  floor};
    measurement.device = kind_ == DeviceKind::cuda ? "cuda" : "cpu";
    measurement.floor_bytes = problem.floor_bytes;
    measurement.floor_flops = problem.floor_flops;
    if (!take_turns(lanes, [&] { return state.KeepRunning(); }, options_, measurement.timings)) {
      if (!measurement.timings.empty()) publish(measurement, state);
      throw harness::Interrupted();
    }
    contenders.clear();
    time_crowded_out_peers(op, problem, resident, judge, measurement.timings);
    if (peers != nullptr) {
      std::ranges::move(peers->finish(std::move(variants), peer_repeats),
                        std::back_inserter(measurement.timings));
    }
    publish(measurement, state);
  }

 private:
  bool is_stopped() const { return options_.should_stop && options_.should_stop(); }

  /// The time for what must move once, or for the arithmetic if that is longer.
  double floor_us(const Problem& problem) {
    reports::Machine& machine = record_.machine;
    if (!machine.copy_gb_per_s) machine.copy_gb_per_s = copy_gb_per_s(*device_, kind_);
    const double moving =
        1e-3 * static_cast<double>(problem.floor_bytes) / machine.copy_gb_per_s.value_or(1);
    if (problem.floor_flops == 0 || kind_ == DeviceKind::cpu) return moving;
    const std::string type(name_of(problem.dtype));
    if (!machine.gemm_tflops.contains(type)) {
      const auto rate = gemm_tflops(registry_, *device_, problem.dtype);
      if (!rate) return moving;
      machine.gemm_tflops[type] = *rate;
    }
    return std::max(moving, 1e-6 * problem.floor_flops / machine.gemm_tflops.at(type));
  }

  /// Python starts slowly, so not before a workload needs it.
  Peers* peers_for(const Problem& problem) {
    if (!problem.has_python_peers || options_.python.empty()) return nullptr;
    if (!peers_) {
      peers_ = std::make_unique<Peers>(options_);
      record_.machine.libraries.insert(peers_->libraries().begin(), peers_->libraries().end());
    }
    return peers_.get();
  }

  /// Null if none is needed. A gradient that came with no forward gets its saved values from ours.
  const Implementation* forward_for(const Operator& op, const Problem& problem,
                                    const Implementation& gradient) const {
    if (!op.derivative || problem.forward_outputs.empty()) return nullptr;
    const Operator& forward = *op.derivative->forward;
    const auto all = registry_.implementations(forward);
    const auto namesake = std::ranges::find(all, gradient.name, &Implementation::name);
    if (namesake != all.end()) return *namesake;
    return &registry_.find_implementation(forward, kind_ == DeviceKind::cpu ? "cpu" : "cuda");
  }

  /// A peer may have declined for want of the memory that the others held, so it gets a turn alone.
  void time_crowded_out_peers(const Operator& op, const Problem& problem, const Resident& resident,
                              SampleJudge& judge, std::vector<reports::Timing>& timings) {
    for (reports::Timing& timing : timings) {
      if (!timing.is_peer || !timing.samples_us.empty() || reports::is_wrong(timing.verdict))
        continue;
      const Implementation& peer =
          **std::ranges::find_if(options_.implementations, [&](const Implementation* each) {
            return each->op == op.name && each->name == timing.name;
          });
      Contender alone(*device_, problem, resident, peer, forward_for(op, problem, peer));
      alone.verify(judge);
      for (int i = 0; i < options_.repeats; ++i) alone.time_once();
      alone.verify(judge);
      timing = alone.timing();
      if (!timing.samples_us.empty()) timing.note += " (timed alone)";
    }
  }

  std::deque<Contender> set_up(const Operator& op, const Problem& problem,
                               const Resident& resident) {
    std::deque<Contender> contenders;
    for (const Implementation* implementation : options_.implementations) {
      if (implementation->op != op.name) continue;
      contenders.emplace_back(*device_, problem, resident, *implementation,
                              forward_for(op, problem, *implementation));
      if (problem.ablation && problem.ablation->implementation == implementation->name) {
        contenders.emplace_back(*device_, problem, resident, *implementation, nullptr,
                                &*problem.ablation);
      }
    }
    return contenders;
  }

  void publish(const reports::Measurement& measurement, benchmark::State& state) {
    for (const reports::Timing& timing : measurement.timings) {
      if (timing.samples_us.empty()) continue;
      state.counters[timing.name + " us"] = reports::quantile(timing.samples_us, 0.5);
    }
    if (const auto& first = measurement.timings.front(); first.samples_us.empty()) {
      state.SkipWithError(first.note.c_str());
    }
    record_.measurements.push_back(measurement);
    if (options_.on_measurement) options_.on_measurement(measurement);
  }

  const Registry& registry_;
  const Options& options_;
  reports::Record& record_;
  DeviceKind kind_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Peers> peers_;
};

/// The caller prints each measurement, which says more than Google Benchmark's own row.
class SilentReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

void initialize(std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
  if (argc > 1) {
    throw InvalidArgument("bench", "its own options or Google Benchmark's",
                          "'" + std::string(argv[1]) + "'");
  }
}

}  // namespace

void run(const Registry& registry, const Options& options, reports::Record& record) {
  std::vector<std::string> words{"backcheck bench"};
  words.insert(words.end(), options.benchmark_flags.begin(), options.benchmark_flags.end());
  initialize(words);

  Timekeeper timekeeper(registry, options, record);
  benchmark::ClearRegisteredBenchmarks();
  for (const Workload& workload : timekeeper.workloads()) {
    const std::string name = workload.op + "/" + workload.suite + "/" + workload.name + "/" +
                             std::string(name_of(workload.dtype));
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): Google Benchmark owns it
    benchmark::RegisterBenchmark(
        name.c_str(),
        [&timekeeper, workload](benchmark::State& state) { timekeeper.measure(workload, state); })
        ->Iterations(options.repeats)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  SilentReporter silent;
  const std::size_t matched =
      benchmark::RunSpecifiedBenchmarks(options.google_benchmark_prints ? nullptr : &silent);
  benchmark::ClearRegisteredBenchmarks();
  if (matched == 0 && record.measurements.empty()) {
    throw InvalidArgument("no workload matches; --benchmark_list_tests prints their names");
  }
}

}  // namespace backcheck::bench
