#include <algorithm>
#include <filesystem>
#include <iostream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <backcheck/bench/bench.hpp>
#include <backcheck/campaign/interrupts.hpp>
#include <backcheck/campaign/selection.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/reports/render.hpp>

#include "benchmark_out.hpp"
#include "recorder.hpp"
#include "suite_workloads.hpp"

namespace backcheck::campaign {
namespace {

/// Kernels are timed in this process, where nothing can stop one that hangs.
constexpr std::chrono::seconds kTimeToStop{5};

std::vector<bench::NamedPattern> read_inputs(const Words& files, const FrontEnd& front) {
  std::vector<bench::NamedPattern> inputs;
  for (const std::string& file : files) {
    std::filesystem::path stem = std::filesystem::path(file).filename();
    if (stem.extension() == ".gz") stem = stem.stem();
    std::string name = stem.stem();
    while (std::ranges::count(inputs, name, &bench::NamedPattern::name) > 0) name += "+";
    inputs.push_back({name, read_input(file, front, std::cerr)});
    if (inputs.back().pattern.entries() == 0)
      throw InvalidArgument(file + ": has no entries to time");
  }
  return inputs;
}

/// Everything on one device: the GPU's kernels and baselines if there is a GPU, else the CPU's.
std::vector<const Implementation*> contenders(const BenchRequest& request,
                                              const Selection& selection, bool has_gpu) {
  std::vector<const Operator*> ops = selection.operators(request.ops);
  std::erase_if(ops, [](const Operator* op) { return op->is_hosted(); });
  if (ops.empty()) return {};
  const DeviceKind usual = has_gpu || selection.needs_gpu() ? DeviceKind::cuda : DeviceKind::cpu;
  const DeviceKind device =
      selection.device().value_or(selection.has_own_kernels() && !request.kernels.with_builtin
                                      ? selection.implementations(*ops.front()).front()->device
                                      : usual);
  std::vector<const Implementation*> all;
  const Registry& registry = selection.registry();
  for (const Operator* op : ops) {
    const auto chosen = selection.implementations(*op);
    const bool named = !request.kernels.implementations.empty();
    for (const Implementation* candidate : named ? chosen : registry.implementations(*op)) {
      if (named || (candidate->device == device && candidate->name != "reference")) {
        all.push_back(candidate);
      }
    }
    for (const Implementation* rival : registry.implementations(*op)) {
      if (request.with_rivals && rival->device == chosen.front()->device &&
          rival->name != "reference" && std::ranges::count(all, rival) == 0) {
        all.push_back(rival);
      }
    }
  }
  if (!all.empty() &&
      std::ranges::count(all, all.front()->device, &Implementation::device) != std::ssize(all)) {
    throw InvalidArgument("--impl", "implementations for one device", "both CPU and CUDA ones");
  }
  return all;
}

std::vector<reports::KernelName> named_on_gpu(const BenchRequest& request,
                                              const Selection& selection) {
  std::vector<const Implementation*> on_gpu;
  for (const Operator* op : selection.operators(request.ops)) {
    if (op->is_hosted()) continue;
    std::ranges::copy_if(selection.implementations(*op), std::back_inserter(on_gpu),
                         [](const Implementation* i) { return i->device == DeviceKind::cuda; });
  }
  return selection.named(on_gpu);
}

bool has_flag(const BenchRequest& request, std::string_view prefix) {
  return std::ranges::any_of(request.benchmark_flags,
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
      bench::time_in_workers(*workload.op, case_of(workload, dtype), workload.name, kernels,
                             options, record);
    }
  }
}

/// Each on its suite's workloads, or else on the sizes of the request.
void time_python_operators(const BenchRequest& request, const Selection& selection,
                           const bench::Options& options, reports::Record& record) {
  for (const Operator* op : selection.operators(request.ops)) {
    if (!op->is_hosted()) continue;
    std::vector<bench::HostedWorkload> workloads;
    for (const Workload& workload : selection.suite().workloads) {
      if (workload.op != op || !request.where.empty()) continue;
      workloads.push_back({workload.name, workload.where,
                           workload.dtypes.empty() ? options.dtypes : workload.dtypes});
    }
    // Its name tells its sizes, so that a history compares like with like.
    const std::string name =
        request.where.empty() ? "default" : fmt::to_string(fmt::join(request.where, ","));
    if (workloads.empty()) workloads.push_back({name, parse_where(request.where), options.dtypes});
    for (const DeviceKind device : {DeviceKind::cpu, DeviceKind::cuda}) {
      std::vector<const Implementation*> kernels = selection.implementations(*op);
      const bool has_gpu_kernel =
          std::ranges::count(kernels, DeviceKind::cuda, &Implementation::device) > 0;
      std::erase_if(kernels,
                    [&](const Implementation* kernel) { return kernel->device != device; });
      for (bench::HostedWorkload workload : kernels.empty() ? decltype(workloads)() : workloads) {
        if (device == DeviceKind::cpu && has_gpu_kernel) workload.name += "-cpu";
        bench::time_hosted(*op, workload, kernels, options, record);
      }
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

}  // namespace

Result bench(const Registry& known, const BenchRequest& request, const FrontEnd& front) {
  if (front.owns_process) keep_freed_memory();
  const Selection selection(known, request.kernels);
  const harness::GpuInfo gpu = harness::find_gpu(selection.gpu_ordinal());
  bench::Options options{contenders(request, selection, gpu.present()),
                         selection.gpu_ordinal(),
                         parse_dtypes(request.dtypes),
                         read_inputs(request.inputs, front),
                         request.repeats,
                         request.no_peers ? "" : request.kernels.python,
                         request.benchmark_flags};
  Recorder recorder(request, front, request.inputs, selection.gpu_ordinal());
  if (!request.where.empty() && !options.implementations.empty()) {
    throw InvalidArgument(
        "--where is for an operator of your own; a suite gives a built-in one a workload");
  }
  const bool on_gpu = !options.implementations.empty() &&
                      options.implementations.front()->device == DeviceKind::cuda;
  const BenchmarkOut benchmark_out(options.benchmark_flags);
  reports::Record& record = recorder.record();

  // Google Benchmark's own formats get standard output to themselves.
  const bool prints = !has_flag(request, "--benchmark_format");
  options.google_benchmark_prints = !prints;
  options.should_stop = front.should_stop;
  options.timeout = worker_options(request, selection, {}).patience;
  options.on_timing = front.on_timing;
  options.program = front.program_file;
  if (request.seed && !options.implementations.empty())
    options.drawn = bench::draw_rows(*request.seed, request.kernels.python, options);
  options.on_measurement = [&](const reports::Measurement& done) {
    recorder.expect(
        selection.named(selection.implementations(selection.registry().find_operator(done.op))));
    recorder.write_so_far("the benchmark did not finish");
    if (prints) front.print(reports::render(done));
  };
  const bool only_lists = std::ranges::any_of(request.benchmark_flags, asks_for_list);
  const auto work = [&] {
    if (on_gpu && !gpu.present()) throw DeviceError("a GPU is required, but " + gpu.why_absent);
    if (prints && front.owns_process && !gpu.present() && !options.implementations.empty())
      print("CUDA was skipped: " + gpu.why_absent + "\n");
    if (!only_lists) time_suite(selection, options, record);
    if (!only_lists) time_python_operators(request, selection, options, record);
    if (selection.suite().workloads.empty() || request.kernels.with_builtin) {
      time_builtin_workloads(selection, options, record);
    }
    benchmark_out.write();
  };
  if (only_lists) {
    work();
    return {};
  }
  // The workloads choose among the operators, but a missing GPU is nobody's choice.
  if (!gpu.present()) recorder.expect(named_on_gpu(request, selection));
  if (front.owns_process) catch_interrupts(kTimeToStop);
  return recorder.run(work, [&](const reports::Record& whole) -> std::string {
    if (!prints || whole.measurements.empty()) return "";
    return "\n" + reports::render_ratios(whole.measurements) +
           describe_machine(whole.machine, whole.measurements.front().device == "cuda");
  });
}

}  // namespace backcheck::campaign
