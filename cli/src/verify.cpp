#include <algorithm>
#include <cerrno>
#include <deque>
#include <iostream>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <backcheck/bench/large.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/verify.hpp>

#include "interrupts.hpp"
#include "progress.hpp"
#include "recorder.hpp"
#include "selection.hpp"
#include "shard.hpp"
#include "worker_flags.hpp"

namespace backcheck::cli {
namespace {

using harness::VerifyOptions;

/// Cases on a real pattern are far larger than generated ones.
constexpr std::int64_t kCasesOnAnInput = 60;
constexpr std::int64_t kCasesOnAWorkload = 12;

struct VerifyFlags {
  std::vector<std::string> ops;
  KernelFlags kernels;
  WorkerFlags workers;
  RecordFlags record;
  std::vector<std::string> dtypes;
  std::vector<std::string> where;
  std::vector<std::string> inputs;
  std::optional<std::int64_t> cases;
  std::optional<std::string> time;
  std::optional<std::string> seed;
  int jobs = 0;
  std::string case_dir = "backcheck-cases";
  std::string saved_cases;
  std::string known_failures;
  std::optional<std::string> shard;
  bool working_sizes = false;
  bool large = false;
};

void declare(Flags& flags, VerifyFlags& to) {
  flags.list({"op", "OP", "Operators; all by default"}, to.ops);
  to.kernels.declare(flags);
  flags.names({"--dtype", "T", "Value types; all by default"}, to.dtypes);
  flags.list({"--where", "ATTR=V,V", "Fix an attribute or a size"}, to.where);
  flags.list({"--input", "FILE", "Use a real graph in place of generated ones"}, to.inputs);
  flags.count({"--cases", "N", "For each implementation: 2,000, or 60 on an input"}, to.cases);
  flags.text({"--time", "T", "For each implementation, as in 30s or 5m"}, to.time);
  flags.text({"--seed", "S", "Random by default, and printed"}, to.seed);
  flags.count({"--jobs", "N", "Threads; every core by default"}, to.jobs, 1024);
  flags.text({"--case-dir", "DIR", "Where failing cases are saved"}, to.case_dir);
  flags.text({"--saved-cases", "DIR", "Replay the cases in this folder first"}, to.saved_cases);
  flags.text({"--known-failures", "FILE", "Go on past the faults that this lists"},
             to.known_failures);
  flags.text({"--shard", "K/N", "Judge one part of the cases, for `merge`"}, to.shard);
  flags.toggle("--working-sizes", to.working_sizes, "Draw every case at working sizes");
  flags.toggle("--large", to.large, "Run the large tier in place of generated cases");
  to.workers.declare(flags);
  to.record.declare(flags, true);
}

VerifyOptions options_of(const VerifyFlags& flags) {
  const Share share = share_of(flags.shard, flags.seed);
  VerifyOptions options{.seed = share.seed,
                        .dtypes = parse_dtypes(flags.dtypes),
                        .only_working_sizes = flags.working_sizes,
                        .jobs = flags.jobs,
                        .case_folder = flags.case_dir,
                        .program = program_invocation_name,
                        .shard = share.shard};
  if (!flags.inputs.empty()) options.cases = kCasesOnAnInput;
  if (flags.time) {
    options.time = parse_time("--time", *flags.time);
    options.cases = INT64_MAX;
  }
  options.cases = flags.cases.value_or(options.cases);
  for (const std::string& clause : flags.where) options.where.add(clause);
  return options;
}

/// Throws InvalidArgument unless the operator can be run under all these constraints.
void require_applicable(const Operator& op, const VerifyFlags& flags,
                        const VerifyOptions& options) {
  harness::check_where({&op}, options.where);
  if (!flags.inputs.empty() && !op.takes_patterns) {
    throw InvalidArgument("--input", "an operator with a graph or a sparse argument", op.name);
  }
  if (dtypes_for(op, options).empty()) {
    throw InvalidArgument(op.name +
                          ": no case has both the types of --dtype and the settings of --where");
  }
}

using NamedCase = std::pair<std::string, harness::SavedCase>;

std::vector<NamedCase> read_saved_cases(const std::filesystem::path& folder,
                                        const Registry& registry) {
  if (folder.empty()) return {};
  if (!std::filesystem::is_directory(folder)) {
    throw InvalidArgument("--saved-cases", "a folder", "'" + folder.string() + "'");
  }
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".npz") files.insert(entry.path());
  }
  std::vector<NamedCase> cases;
  cases.reserve(files.size());
  for (const auto& file : files) cases.emplace_back(file, harness::read_case(file, registry));
  return cases;
}

std::string digest_of(const harness::Pattern& pattern) {
  uLong sum = 0;
  const auto add = [&](const auto& values) {
    const auto bytes = std::as_bytes(std::span(values));
    if (!bytes.empty())
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  add(pattern.row);
  add(pattern.col);
  add(pattern.values);
  return fmt::format("{} x {} with {} entries (CRC-32 {:08x})", pattern.rows, pattern.cols,
                     pattern.entries(), sum);
}

/// One operator under one set of options, for each of its chosen implementations.
struct Round {
  const Operator* op;
  VerifyOptions options;
};

/// Reads every file before any kernel runs, so that a bad one costs no time.
class Campaign {
 public:
  Campaign(const VerifyFlags& flags, const Selection& selection)
      : selection_(selection), options_(options_of(flags)) {
    const Registry& registry = selection.registry();
    if (flags.ops.empty()) harness::check_where(registry.operators(), options_.where);
    ops_ = selection.operators(
        flags.ops, [&](const Operator& op) { require_applicable(op, flags, options_); });
    const auto either = [](const std::filesystem::path& flag, const std::filesystem::path& suite) {
      return flag.empty() ? suite : flag;
    };
    const auto known = either(flags.known_failures, selection.suite().known_failures);
    suggests_entries_ = !known.empty();
    if (!known.empty()) options_.known_failures = harness::read_known_failures(known, registry);
    options_.workers = flags.workers.options(selection);

    for (const std::string& input : flags.inputs) add_rounds(on_input(options_, input));
    if (flags.inputs.empty()) add_rounds(options_);
    const auto folder = either(flags.saved_cases, selection.suite().saved_cases);
    for (const auto& [file, saved] : read_saved_cases(folder, registry)) {
      const auto first = std::ranges::find(rounds_, saved.op, &Round::op);
      if (first != rounds_.end())
        first->options.saved_cases.emplace_back("saved case " + file, saved.c);
    }
    for (const Workload& workload : selection.suite().workloads) add_round(workload);
  }

  reports::Shard shard() const { return options_.shard; }
  const std::vector<const Operator*>& operators() const { return ops_; }

  void run(Recorder& recorder) const {
    for (const auto& [op, options] : rounds_) {
      for (const Implementation* implementation : selection_.implementations(*op)) {
        reports::Verification result = with_progress(*op, *implementation, options);
        if (options.pattern != nullptr) result.input_digest = digest_of(*options.pattern);
        recorder.add(result);
        if (result.failure && suggests_entries_) {
          print(fmt::format("  as a known failure: {} on {}: {}\n", op->name, implementation->name,
                            fmt::join(result.failure->conditions, "; ")));
        }
        stop_if_interrupted();
      }
    }
  }

  void run_large(Recorder& recorder) const {
    const bench::LargeOptions options{
        .dtypes = options_.dtypes, .workers = options_.workers, .program = options_.program};
    for (const Operator* op : ops_) {
      for (const Implementation* implementation : selection_.implementations(*op)) {
        bench::verify_large(selection_.registry(), *implementation, options,
                            [&](const reports::Verification& result) { recorder.add(result); });
      }
    }
  }

 private:
  VerifyOptions on_input(VerifyOptions options, const std::string& file) {
    options.pattern = &patterns_.emplace_back(harness::read_pattern_aloud(file, std::cout));
    options.pattern_name = file;
    return options;
  }

  void add_rounds(const VerifyOptions& options) {
    for (const Operator* op : ops_) rounds_.push_back({op, options});
  }

  void add_round(const Workload& workload) {
    if (std::ranges::count(ops_, workload.op) == 0) return;
    VerifyOptions options = workload.input.empty() ? options_ : on_input(options_, workload.input);
    options.pattern_name = workload.name;
    options.where = workload.where;
    if (!workload.dtypes.empty()) options.dtypes = workload.dtypes;
    options.cases = std::max<std::int64_t>(kCasesOnAWorkload, options.shard.count);
    rounds_.push_back({workload.op, std::move(options)});
  }

  static reports::Verification with_progress(const Operator& op,
                                             const Implementation& implementation,
                                             VerifyOptions options) {
    const std::int64_t total = options.cases / options.shard.count;
    Progress progress(op.name + " on " + implementation.name,
                      options.cases == INT64_MAX ? std::nullopt : std::optional(total));
    options.on_progress = [&](std::int64_t done) { progress.update(done); };
    return harness::verify(op, implementation, options);
  }

  const Selection& selection_;
  VerifyOptions options_;
  std::vector<const Operator*> ops_;
  std::deque<harness::Pattern> patterns_;
  std::vector<Round> rounds_;
  bool suggests_entries_ = false;
};

Status verify(const Registry& builtin, const VerifyFlags& flags) {
  const bool is_sanitized = flags.workers.sanitize || !flags.workers.sanitize_with.empty();
  if (flags.large && (!flags.where.empty() || !flags.inputs.empty() || is_sanitized)) {
    throw InvalidArgument("--large has its own cases, and takes no --where, --input or --sanitize");
  }
  if (flags.working_sizes && (flags.large || !flags.inputs.empty())) {
    throw InvalidArgument("--working-sizes draws its own sizes, and takes no --large or --input");
  }
  const Selection selection(builtin, flags.kernels);
  const Campaign campaign(flags, selection);
  Recorder recorder(flags.record, flags.inputs, selection.gpu_ordinal());
  for (const Operator* op : campaign.operators()) {
    recorder.expect(selection.named(selection.implementations(*op)));
  }
  const reports::Shard shard = recorder.record().shard = campaign.shard();
  if (shard.count > 1) print(fmt::format("shard {} of {}\n", shard.index, shard.count));
  return recorder.run([&] {
    selection.require_machine();
    flags.large ? campaign.run_large(recorder) : campaign.run(recorder);
  });
}

}  // namespace

Command verify_command() {
  return make_command(
      {"verify",
       "Judge kernels on generated cases",
       {"backcheck verify send_ue_recv_grad --require-gpu --cases 100000",
        "backcheck verify --dtype float16 --where reduce_op=min,max --input cora.mtx",
        "backcheck verify --plugin build/libmine.so --known-failures known.txt"}},
      declare, verify);
}

}  // namespace backcheck::cli
