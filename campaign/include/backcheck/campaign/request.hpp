// The description of a run. `backcheck COMMAND --help` has each field's meaning, under its flag.
#pragma once

#include <chrono>

#include <backcheck/harness/registry.hpp>
#include <backcheck/reports/record.hpp>

namespace backcheck::campaign {

using Words = std::vector<std::string>;
using Seconds = std::chrono::duration<double>;

/// The interpreter that has the backcheck package and the frameworks.
std::string usual_python();

/// Which kernels run, and where.
struct KernelChoice {
  Words implementations;
  std::string device;
  bool require_gpu = false;
  Words plugins;
  std::string suite;
  bool with_builtin = false;
  std::string own_operator;  ///< NAME=module:function
  std::string signature;     ///< of that
  Words functions;
  std::string python = usual_python();
  // What those functions declare.
  std::string framework;
  std::string arithmetic;
  std::string habits;
  bool deterministic = false;
  Words overwrites;
};

/// How each call of a kernel is watched.
struct CallLimits {
  std::optional<Seconds> time;
  std::size_t memory_bytes = std::size_t{4} << 30;
  std::string sanitizer;
};

struct RecordFiles {
  std::string json;
  std::string junit;
};

/// What every kind of run has. A count of 0 stands for its default.
struct Request {
  Words ops;  ///< empty for all
  KernelChoice kernels;
  Words dtypes;
  CallLimits limits;
  RecordFiles files;
  /// It is one process of a larger run, which gives the summary.
  bool is_part = false;
};

struct VerifyRequest : Request {
  bool dtypes_are_named = true;  ///< by the user, so that each must be judged
  Words where;
  Words inputs;
  std::optional<std::int64_t> cases;
  std::optional<Seconds> time;
  std::optional<std::uint64_t> seed;
  int jobs = 0;
  std::string case_dir = "backcheck-cases";  ///< empty to save nothing
  std::string saved_cases;
  std::string known_failures;
  std::optional<reports::Shard> shard;  ///< by default this task of a Slurm array, or the whole
  std::int64_t most_shapes = 0;
  std::optional<std::chrono::seconds> shrink_budget;
  std::size_t most_findings = 0;
  bool working_sizes = false;
  bool large = false;
  bool all_gpus = false;
};

struct ReplayRequest : Request {
  Words case_files;
};

struct AuditRequest : Request {
  Words where;
  std::string baseline;
  int cases = 0;
  int longest_sum = 0;
  std::optional<std::uint64_t> seed;
  int jobs = 0;
  std::string case_dir = "backcheck-audit";
  Words case_files;
  std::string outputs;
  bool is_brief = false;  ///< a table even of operators that are named
};

struct BenchRequest : Request {
  Words inputs;
  Words where;                        ///< the sizes of a Python operator's workload
  std::optional<std::uint64_t> seed;  ///< of the suite `drawn`
  int repeats = 20;
  bool no_peers = false;
  Words benchmark_flags;
  /// The built-in kernels of the device race even beside named ones.
  bool with_rivals = false;
};

struct NightlyRequest : Request {
  std::string history = "backcheck-history";
  Words out;
  Words skipped;
  int jobs = 0;
  int processes = 0;
  bool all_gpus = false;
  std::optional<std::int64_t> cases;
  std::optional<std::uint64_t> seed;
  std::string known_failures;
  std::string saved_cases;
  Words inputs;
  int repeats = 20;
  bool no_peers = false;
  std::optional<std::string> filter;
  Seconds retime{60};
};

}  // namespace backcheck::campaign
