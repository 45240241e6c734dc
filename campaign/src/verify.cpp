#include <algorithm>
#include <deque>
#include <iostream>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <backcheck/bench/large.hpp>
#include <backcheck/campaign/history.hpp>
#include <backcheck/campaign/selection.hpp>
#include <backcheck/campaign/shard.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/harness/case_file.hpp>
#include <backcheck/harness/host.hpp>
#include <backcheck/harness/inspection.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/verify.hpp>
#include <backcheck/reports/render.hpp>

#include "progress.hpp"
#include "recorder.hpp"
#include "steps.hpp"

namespace backcheck::campaign {
namespace {

using harness::VerifyOptions;

/// Cases on a real pattern are far larger than generated ones.
constexpr std::int64_t kCasesOnAnInput = 60;
constexpr std::int64_t kCasesOnAWorkload = 12;

VerifyOptions options_of(const VerifyRequest& request, const FrontEnd& front) {
  const Share share = share_of(request.shard, request.seed);
  VerifyOptions options{.seed = share.seed,
                        .dtypes = parse_dtypes(request.dtypes),
                        .dtypes_are_named = request.dtypes_are_named,
                        .where = parse_where(request.where),
                        .only_working_sizes = request.working_sizes,
                        .jobs = request.jobs,
                        .case_folder = request.case_dir,
                        .program = front.program,
                        .shard = share.shard,
                        .most_shapes = request.most_shapes};
  if (!request.inputs.empty()) options.cases = kCasesOnAnInput;
  if (request.time) {
    options.time = request.time;
    options.cases = INT64_MAX;
  }
  options.cases = request.cases.value_or(options.cases);
  options.shrink_budget = request.shrink_budget.value_or(options.shrink_budget);
  if (request.most_findings > 0) options.most_findings = request.most_findings;
  return options;
}

/// Throws InvalidArgument unless the operator can be run under all these constraints.
void require_applicable(const Operator& op, const VerifyRequest& request,
                        const VerifyOptions& options) {
  harness::check_where({&op}, options.where);
  if (!request.inputs.empty() && !op.takes_patterns) {
    throw InvalidArgument("--input", "an operator with a graph or a sparse argument", op.name);
  }
  if (op.is_hosted() && request.working_sizes) {
    throw InvalidArgument(op.name + ": --working-sizes is for built-in operators; use --large");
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
class Rounds {
 public:
  Rounds(const VerifyRequest& request, const Selection& selection, const FrontEnd& front)
      : selection_(selection),
        front_(front),
        options_(options_of(request, front)),
        ops_(operators_of(request, selection)),
        is_large_(request.large) {
    const Registry& registry = selection.registry();
    const auto either = [](const std::filesystem::path& flag, const std::filesystem::path& suite) {
      return flag.empty() ? suite : flag;
    };
    const auto known = either(request.known_failures, selection.suite().known_failures);
    suggests_entries_ = !known.empty();
    if (!known.empty())
      options_.known_failures = harness::read_known_failures(
          known, registry, !front.owns_process && ops_.front()->is_hosted());
    options_.workers = worker_options(request, selection, front);

    for (const std::string& input : request.inputs) add_rounds(on_input(options_, input));
    if (request.inputs.empty()) add_rounds(options_);
    for (auto& [op, options] : rounds_) {
      if (op->is_hosted() && !request.cases && !request.time)
        options.cases = harness::kUsualHostedCases;
      options.large = op->is_hosted() && request.large;
      // In a test, the conditions are worth their time only as an entry for known failures.
      if (op->is_hosted() && !front.owns_process && known.empty()) options.diagnosis_budget = {};
    }
    const auto folder = either(request.saved_cases, selection.suite().saved_cases);
    for (const auto& [file, saved] : read_saved_cases(folder, registry)) {
      const auto first = std::ranges::find(rounds_, saved.op, &Round::op);
      if (first != rounds_.end())
        first->options.saved_cases.emplace_back("saved case " + file, saved.c);
    }
    for (const Workload& workload : selection.suite().workloads) add_round(workload);
  }

  std::uint64_t seed() const { return options_.seed; }
  reports::Shard shard() const { return options_.shard; }
  const std::vector<const Operator*>& operators() const { return ops_; }

  void run(Recorder& recorder) const {
    for (const auto& [op, options] : rounds_) {
      if (is_large_ && !op->is_hosted()) continue;
      for (const Implementation* implementation : selection_.implementations(*op)) {
        reports::Verification result = with_progress(*op, *implementation, options);
        if (options.pattern != nullptr) result.input_digest = digest_of(*options.pattern);
        recorder.add(result);
        if (result.failure && suggests_entries_) {
          front_.print(fmt::format("  as a known failure: {} on {}: {}\n", op->name,
                                   implementation->name,
                                   fmt::join(result.failure->conditions, "; ")));
        }
        recorder.stop_if_asked();
      }
    }
    if (is_large_) run_large(recorder);
  }

 private:
  void run_large(Recorder& recorder) const {
    const bench::LargeOptions options{
        .dtypes = options_.dtypes, .workers = options_.workers, .program = options_.program};
    for (const Operator* op : ops_) {
      if (op->is_hosted()) continue;
      for (const Implementation* implementation : selection_.implementations(*op)) {
        bench::verify_large(selection_.registry(), *implementation, options,
                            [&](const reports::Verification& result) { recorder.add(result); });
      }
    }
  }

  VerifyOptions on_input(VerifyOptions options, const std::string& file) {
    options.pattern = &patterns_.emplace_back(read_input(file, front_, std::cout));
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
    options.may_cut_sizes = true;
    if (!workload.dtypes.empty()) options.dtypes = workload.dtypes;
    options.cases = std::max<std::int64_t>(kCasesOnAWorkload, options.shard.count);
    rounds_.push_back({workload.op, std::move(options)});
  }

  reports::Verification with_progress(const Operator& op, const Implementation& implementation,
                                      VerifyOptions options) const {
    if (!front_.owns_process) return harness::verify(op, implementation, options);
    const std::int64_t total = options.cases / options.shard.count;
    Progress progress(op.name + " on " + implementation.name,
                      options.cases == INT64_MAX ? std::nullopt : std::optional(total));
    options.on_progress = [&](std::int64_t done) { progress.update(done); };
    return harness::verify(op, implementation, options);
  }

  const Selection& selection_;
  const FrontEnd& front_;
  VerifyOptions options_;
  std::vector<const Operator*> ops_;
  bool is_large_;
  std::deque<harness::Pattern> patterns_;
  std::vector<Round> rounds_;
  bool suggests_entries_ = false;
};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (::mkdtemp(name_.data()) == nullptr) throw DeviceError("cannot make the folder " + name_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name_, ignored);
  }

  const std::string& name() const { return name_; }

 private:
  std::string name_ = std::filesystem::temp_directory_path() / "backcheck-shards-XXXXXX";
};

void run_on_every_gpu(VerifyRequest request, reports::Record& record) {
  const Words gpus = visible_gpus();
  request.is_part = true;
  if (request.jobs == 0) {
    request.jobs = std::max(1, harness::available_cores() / static_cast<int>(gpus.size()));
  }
  const TemporaryFolder folder;
  const auto parts = run_steps({{shards_on(gpus, request)}}, folder.name(), record.gaps);
  if (parts.empty()) return;
  const reports::Record whole = merge_records(parts);
  record.verifications = whole.verifications;
  record.gaps.insert(record.gaps.end(), whole.gaps.begin(), whole.gaps.end());
  print("== all shards\n");
  for (const reports::Verification& v : whole.verifications) print(reports::render(v));
}

}  // namespace

std::vector<const Operator*> operators_of(const VerifyRequest& request,
                                          const Selection& selection) {
  const VerifyOptions options{.dtypes = parse_dtypes(request.dtypes),
                              .where = parse_where(request.where)};
  if (request.ops.empty()) harness::check_where(selection.registry().operators(), options.where);
  return selection.operators(request.ops,
                             [&](const Operator& op) { require_applicable(op, request, options); });
}

Result verify(const Registry& known, const VerifyRequest& request, const FrontEnd& front) {
  const bool is_sanitized = !request.limits.sanitizer.empty();
  if (request.large && (!request.where.empty() || !request.inputs.empty() || is_sanitized)) {
    throw InvalidArgument("--large has its own cases, and takes no --where, --input or --sanitize");
  }
  if (request.working_sizes && (request.large || !request.inputs.empty())) {
    throw InvalidArgument("--working-sizes draws its own sizes, and takes no --large or --input");
  }
  const Selection selection(known, request.kernels);
  const Rounds rounds(request, selection, front);
  if (request.all_gpus &&
      (request.large || rounds.shard().count > 1 || selection.gpu_ordinal() > 0)) {
    throw InvalidArgument(
        "--all-gpus makes its own shards, and takes no --large, --shard or cuda:N");
  }
  Recorder recorder(request, front, request.inputs, selection.gpu_ordinal());
  for (const Operator* op : rounds.operators()) {
    recorder.expect(selection.named(selection.implementations(*op)));
  }
  const reports::Shard shard = recorder.record().shard = rounds.shard();
  if (shard.count > 1) front.print(fmt::format("shard {} of {}\n", shard.index, shard.count));
  return recorder.run([&] {
    selection.require_machine();
    if (!request.all_gpus) return rounds.run(recorder);
    VerifyRequest shared = request;
    shared.seed = rounds.seed();
    run_on_every_gpu(shared, recorder.record());
  });
}

}  // namespace backcheck::campaign
