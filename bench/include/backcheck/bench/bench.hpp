// Benchmarks: ours and the peers' kernels, verified and timed on the same inputs in one run.
#pragma once

#include <filesystem>

#include <backcheck/harness/runner.hpp>
#include <backcheck/reports/record.hpp>

namespace backcheck::bench {

struct NamedPattern {
  std::string name;
  harness::Pattern pattern;
};

/// A row of drawn/rows.py, which drawn/run.py times through PyTorch.
struct DrawnRow {
  std::string op;
  std::string name;  ///< its seed and its number
  DType dtype;
  harness::Attributes fields;
};

struct Options {
  /// All on one device. Only workloads of their operators run.
  std::vector<const harness::Implementation*> implementations;
  int gpu_ordinal = 0;
  std::vector<DType> dtypes;  ///< empty for float32 and float16
  std::vector<NamedPattern> inputs;
  int repeats = 20;
  /// The interpreter that runs the peers; empty to run none.
  std::string python;
  /// Passed to Google Benchmark, as in --benchmark_filter=gcn.
  std::vector<std::string> benchmark_flags;
  std::function<void(const reports::Measurement&)> on_measurement;
  bool google_benchmark_prints = false;
  /// Told when a workload's timed launches begin and end. Nothing reads their outputs.
  std::function<void(bool)> on_timing{};
  /// The `backcheck` program, near which the peers' scripts lie; empty for this program.
  std::filesystem::path program{};
  /// Of a call in a worker.
  std::chrono::milliseconds timeout{60'000};
  /// Once it is true, `run` throws Interrupted. The workload in hand is kept if a result was wrong.
  std::function<bool()> should_stop{};
  std::vector<DrawnRow> drawn{};

  harness::WorkerOptions workers() const {
    return {.gpu_ordinal = gpu_ordinal, .patience = timeout, .should_stop = should_stop};
  }
};

/// Asks this interpreter for them. For the CPU they are scaled down.
std::vector<DrawnRow> draw_rows(std::uint64_t seed, const std::string& python,
                                const Options& options);

/// Adds the measurements, the copy bandwidth and the peers' versions to `record`.
void run(const harness::Registry& registry, const Options& options, reports::Record& record);

/// Adds one measurement, of `kernels` on this case of a suite's workload.
void time_in_workers(const harness::Operator& op, const harness::Case& c, const std::string& name,
                     const std::vector<const harness::Implementation*>& kernels,
                     const Options& options, reports::Record& record);

struct HostedWorkload {
  std::string name;
  harness::Where where;
  std::vector<DType> dtypes;  ///< empty for the usual ones
};

/// For a Python operator: adds a measurement for each type and pass. Its peers are its reference,
/// eager and compiled.
void time_hosted(const harness::Operator& op, const HostedWorkload& workload,
                 const std::vector<const harness::Implementation*>& kernels, const Options& options,
                 reports::Record& record);

}  // namespace backcheck::bench
