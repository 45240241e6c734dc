#include <algorithm>
#include <filesystem>
#include <iostream>

#include <fmt/format.h>
#include <malloc.h>

#include <backcheck/bench/bench.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/reports/render.hpp>

#include "benchmark_out.hpp"
#include "interrupts.hpp"
#include "recorder.hpp"
#include "selection.hpp"
#include "suite_workloads.hpp"

namespace backcheck::cli {
namespace {

/// Kernels are timed in this process, where nothing can stop one that hangs.
constexpr std::chrono::seconds kTimeToStop{5};

struct BenchFlags {
  std::vector<std::string> ops;
  KernelFlags kernels;
  RecordFlags record;
  std::vector<std::string> dtypes;
  std::vector<std::string> inputs;
  int repeats = 20;
  bool no_peers = false;
  std::vector<std::string> benchmark_flags;
};

void declare(Flags& flags, BenchFlags& to) {
  flags.list({"op", "OP", "Operators; all by default"}, to.ops);
  to.kernels.declare(flags);
  flags.names({"--dtype", "T", "float32 and float16 by default"}, to.dtypes);
  flags.list({"--input", "FILE", "Add workloads on a real graph"}, to.inputs);
  flags.count({"--repeats", "N", "Samples of each kernel"}, to.repeats, 100'000);
  flags.toggle("--no-peers", to.no_peers, "Time only backcheck's kernels");
  to.record.declare(flags, false);
  flags.rest(to.benchmark_flags);
}

std::vector<bench::NamedPattern> read_inputs(const std::vector<std::string>& files) {
  std::vector<bench::NamedPattern> inputs;
  for (const std::string& file : files) {
    std::filesystem::path stem = std::filesystem::path(file).filename();
    if (stem.extension() == ".gz") stem = stem.stem();
    std::string name = stem.stem();
    while (std::ranges::count(inputs, name, &bench::NamedPattern::name) > 0) name += "+";
    inputs.push_back({name, harness::read_pattern_aloud(file, std::cerr)});
    if (inputs.back().pattern.entries() == 0)
      throw InvalidArgument(file + ": has no entries to time");
  }
  return inputs;
}

/// Everything on one device: the GPU's kernels and baselines if there is a GPU, else the CPU's.
std::vector<const Implementation*> contenders(const BenchFlags& flags, const Selection& selection,
                                              bool has_gpu) {
  const std::vector<const Operator*> ops = selection.operators(flags.ops);
  const DeviceKind usual = has_gpu || selection.needs_gpu() ? DeviceKind::cuda : DeviceKind::cpu;
  const DeviceKind device =
      selection.device().value_or(selection.has_own_kernels() && !flags.kernels.with_builtin
                                      ? selection.implementations(*ops.front()).front()->device
                                      : usual);
  std::vector<const Implementation*> all;
  const Registry& registry = selection.registry();
  for (const Operator* op : ops) {
    const auto chosen = selection.implementations(*op);
    const bool named = !flags.kernels.implementations.empty();
    for (const Implementation* candidate : named ? chosen : registry.implementations(*op)) {
      if (named || (candidate->device == device && candidate->name != "reference")) {
        all.push_back(candidate);
      }
    }
  }
  if (std::ranges::count(all, all.front()->device, &Implementation::device) != std::ssize(all)) {
    throw InvalidArgument("--impl", "implementations for one device", "both CPU and CUDA ones");
  }
  return all;
}

std::vector<reports::KernelName> named_on_gpu(const BenchFlags& flags, const Selection& selection) {
  std::vector<const Implementation*> on_gpu;
  for (const Operator* op : selection.operators(flags.ops)) {
    std::ranges::copy_if(selection.implementations(*op), std::back_inserter(on_gpu),
                         [](const Implementation* i) { return i->device == DeviceKind::cuda; });
  }
  return selection.named(on_gpu);
}

bool has_flag(const BenchFlags& flags, std::string_view prefix) {
  return std::ranges::any_of(flags.benchmark_flags,
                             [&](const std::string& flag) { return flag.starts_with(prefix); });
}

bool asks_for_list(const std::string& word) {
  const std::string flag = "--benchmark_list_tests";
  return word == flag || word == flag + "=true" || word == flag + "=1";
}

void time_suite(const Selection& selection, const bench::Options& options,
                reports::Record& record) {
  for (const Workload& workload : selection.suite().workloads) {
    std::vector<const Implementation*> kernels = options.implementations;
    std::erase_if(kernels,
                  [&](const Implementation* kernel) { return kernel->op != workload.op->name; });
    if (kernels.empty()) continue;
    for (const DType dtype : dtypes_of(workload, options.dtypes)) {
      record.measurements.push_back(
          time_workload(workload, dtype, kernels, options.repeats,
                        {.gpu_ordinal = options.gpu_ordinal, .should_stop = options.should_stop}));
      options.on_measurement(record.measurements.back());
    }
  }
}

/// A Python function runs in a worker, and these workloads are too large to send to one.
void time_builtin_workloads(const Selection& selection, bench::Options options,
                            reports::Record& record) {
  std::erase_if(options.implementations, [&](const Implementation* kernel) {
    if (kernel->prepare) return false;
    if (!options.google_benchmark_prints)
      print(kernel->name + " is timed only on a suite's workloads\n");
    return true;
  });
  if (!options.implementations.empty()) bench::run(selection.registry(), options, record);
}

std::string describe_machine(const reports::Machine& machine, bool on_gpu) {
  std::string text = "measured on " + (on_gpu ? machine.card : "the CPU");
  if (machine.copy_gb_per_s) text += fmt::format(", copy {:.0f} GB/s", *machine.copy_gb_per_s);
  for (const auto& [dtype, rate] : machine.gemm_tflops) {
    text += fmt::format(", {} GEMM {:.0f} TFLOP/s", dtype, rate);
  }
  for (const auto& [name, version] : machine.libraries)
    text += fmt::format(", {} {}", name, version);
  return text + "\n";
}

/// Each workload is made in large arrays, and fresh pages for them would cost a fifth of that time.
void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

Status benchmark(const Registry& builtin, const BenchFlags& flags) {
  keep_freed_memory();
  const Selection selection(builtin, flags.kernels);
  const harness::GpuInfo gpu = harness::find_gpu(selection.gpu_ordinal());
  bench::Options options{contenders(flags, selection, gpu.present()),
                         selection.gpu_ordinal(),
                         parse_dtypes(flags.dtypes),
                         read_inputs(flags.inputs),
                         flags.repeats,
                         flags.no_peers ? "" : flags.kernels.python,
                         flags.benchmark_flags};
  Recorder recorder(flags.record, flags.inputs, selection.gpu_ordinal());
  const bool on_gpu = options.implementations.front()->device == DeviceKind::cuda;
  const BenchmarkOut benchmark_out(options.benchmark_flags);
  reports::Record& record = recorder.record();

  // Google Benchmark's own formats get standard output to themselves.
  const bool prints = !has_flag(flags, "--benchmark_format");
  options.google_benchmark_prints = !prints;
  options.should_stop = was_interrupted;
  options.on_measurement = [&](const reports::Measurement& done) {
    recorder.expect(
        selection.named(selection.implementations(selection.registry().find_operator(done.op))));
    recorder.write_so_far("the benchmark did not finish");
    if (prints) print(reports::render(done));
  };
  const bool only_lists = std::ranges::any_of(flags.benchmark_flags, asks_for_list);
  const auto work = [&] {
    if (on_gpu && !gpu.present()) throw DeviceError("a GPU is required, but " + gpu.why_absent);
    if (prints && !gpu.present()) print("CUDA was skipped: " + gpu.why_absent + "\n");
    if (!only_lists) time_suite(selection, options, record);
    if (selection.suite().workloads.empty() || flags.kernels.with_builtin) {
      time_builtin_workloads(selection, options, record);
    }
    benchmark_out.write();
  };
  if (only_lists) {
    work();
    return Status::held;
  }
  // The workloads choose among the operators, but a missing GPU is nobody's choice.
  if (!gpu.present()) recorder.expect(named_on_gpu(flags, selection));
  catch_interrupts(kTimeToStop);
  return recorder.run(work, [&](const reports::Record& whole) -> std::string {
    if (!prints || whole.measurements.empty()) return "";
    return "\n" + reports::render_ratios(whole.measurements) +
           describe_machine(whole.machine, on_gpu);
  });
}

}  // namespace

Command bench_command() {
  return make_command({"bench",
                       "Time kernels beside their peers; Google Benchmark's flags work too",
                       {"backcheck bench --benchmark_list_tests",
                        "backcheck bench send_ue_recv_grad --benchmark_filter=rmat/gcn",
                        "backcheck bench --input cora.mtx --benchmark_filter=real/"}},
                      declare, benchmark);
}

}  // namespace backcheck::cli
