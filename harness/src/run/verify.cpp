#include <algorithm>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/crash_note.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/verify.hpp>

#include "judge/new_data.hpp"
#include "run/pursuit.hpp"
#include "run/scoreboard.hpp"

namespace backcheck::harness {
namespace {

using reports::Verdict;
using reports::Verification;
using Clock = std::chrono::steady_clock;

/// Cases on a real pattern are large, so fewer may be in memory at once than there are cores.
int job_count(const VerifyOptions& options) {
  if (options.jobs > 0) return options.jobs;
  if (options.pattern == nullptr) return available_cores();
  constexpr std::int64_t kBytesPerEntry = 2048;
  constexpr std::int64_t kLeastBytes = std::int64_t{1} << 30;
  const Pattern& pattern = *options.pattern;
  const std::int64_t per_job = std::max(
      kLeastBytes, kBytesPerEntry * std::max({pattern.entries(), pattern.rows, pattern.cols}));
  const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return static_cast<int>(std::clamp<std::int64_t>(memory / 2 / per_job, 1, available_cores()));
}

WorkerOptions workers_of(const VerifyOptions& options) {
  WorkerOptions workers = options.workers;
  if (options.should_stop) workers.should_stop = options.should_stop;
  return workers;
}

std::string request_of(const Operator& op, const VerifyOptions& options) {
  std::vector<std::string> flags;
  if (options.cases != INT64_MAX) flags.push_back(fmt::format("--cases {}", options.cases));
  if (options.time) flags.push_back(fmt::format("--time {}s", options.time->count()));
  if (!options.dtypes.empty()) {
    for (const DType dtype : dtypes_for(op, options)) {
      flags.push_back(fmt::format("--dtype {}", name_of(dtype)));
    }
  }
  for (const auto& [name, values] : options.where.clauses()) {
    flags.push_back(fmt::format("--where {}={}", name, fmt::join(values, ",")));
  }
  if (options.only_working_sizes) flags.emplace_back("--working-sizes");
  if (!options.workers.sanitizer.empty()) {
    flags.push_back("--sanitize-with " + options.workers.sanitizer);
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

class PropertyRun {
 public:
  PropertyRun(const Operator& op, const Implementation& implementation,
              const VerifyOptions& options, Scoreboard& scoreboard)
      : op_(op),
        implementation_(implementation),
        options_(options),
        scoreboard_(scoreboard),
        runner_(make_runner(implementation, workers_of(options))),
        examiner_(op, implementation, *runner_),
        probes_(examiner_.probes()) {}

  Verification run() {
    bool was_interrupted = false;
    try {
      if (options_.shard.index == 1) examine_stored();
      if (!suspect_) examine_generated();
    } catch (const Interrupted&) {
      was_interrupted = true;
    } catch (const DeviceError&) {
      if (!suspect_) throw;  // or else the failing case may be the cause, and must not be lost
    }
    Verification verification = scoreboard_.result(probes_);
    for (const std::string& name : op_.classes) verification.classes.try_emplace(name, 0);
    if (was_interrupted) verification.verdict = Verdict::interrupted;
    if (!suspect_) return verification;
    Pursuit(op_, implementation_, options_, *runner_,
            std::bind_front(&Scoreboard::is_known, &scoreboard_), std::move(*suspect_))
        .report(verification, job_count(options_));
    return verification;
  }

 private:
  /// The user's saved cases, and then the pinned ones. They get every probe.
  void examine_stored() {
    std::vector<std::pair<std::string, Case>> stored = options_.saved_cases;
    if (options_.pattern == nullptr && options_.where.clauses().empty()) {
      for (const Case& c : op_.pinned) {
        stored.emplace_back(fmt::format("pinned case {}", &c - op_.pinned.data()), c);
      }
    }
    const std::vector<DType> dtypes = dtypes_for(op_, options_);
    for (std::int64_t i = 0; i < std::ssize(stored) && !suspect_; ++i) {
      const auto& [origin, c] = stored[i];
      if (std::ranges::count(dtypes, c.dtype) == 0) continue;
      examine(i - std::ssize(stored), origin, {c, {}}, {true, probes_});
    }
  }

  void examine_generated() {
    const auto start = Clock::now();
    for_each_until(job_count(options_), [&](std::int64_t turn) {
      const std::int64_t index = turn * options_.shard.count + options_.shard.index - 1;
      if (index >= options_.cases || (options_.time && Clock::now() - start > *options_.time)) {
        return false;
      }
      // One probe a case keeps the rate up. The first that applies, in a random order, is taken.
      CheckChoice choice{true, {}, true};
      Draw draw(options_.seed, "probes", index);
      for (const auto p : draw.permutation(std::ssize(probes_)))
        choice.probes.push_back(probes_[p]);
      return examine(index, fmt::format("case {} of seed {}", index, options_.seed),
                     generate_case(op_, options_, index, implementation_.tile_sizes), choice);
    });
  }

  bool examine(std::int64_t index, const std::string& origin, Generated generated,
               const CheckChoice& usual) {
    set_crash_note(
        fmt::format("backcheck: {} on {} crashed in {}\n", op_.name, implementation_.name, origin));
    Examination examination = examiner_.examine(generated.c, options_.checks.value_or(usual));
    const std::scoped_lock lock(mutex_);
    const bool is_known = scoreboard_.add(generated, examination);
    if (options_.on_progress) options_.on_progress(++examined_);
    if (!examination.finding) return true;
    const Finding finding = *examination.finding;
    if (is_known && finding.check == kHangCheck) runner_->lose_patience();
    // The lowest number wins, so that the report does not depend on the threads.
    if (!is_known && (!suspect_ || index < suspect_->index)) {
      suspect_ = {index, origin, std::move(generated.c), std::move(examination), finding};
    }
    return is_known;
  }

  const Operator& op_;
  const Implementation& implementation_;
  const VerifyOptions& options_;
  Scoreboard& scoreboard_;
  std::unique_ptr<Runner> runner_;
  Examiner examiner_;
  std::vector<std::string> probes_;
  std::mutex mutex_;
  std::int64_t examined_ = 0;
  std::optional<Suspect> suspect_;
};

}  // namespace

std::vector<DType> dtypes_for(const Operator& op, const VerifyOptions& options) {
  std::vector<DType> dtypes = op.dtypes(options.where);
  if (options.dtypes.empty()) return dtypes;
  std::erase_if(dtypes,
                [&](DType dtype) { return std::ranges::count(options.dtypes, dtype) == 0; });
  return dtypes;
}

Generated generate_case(const Operator& op, const VerifyOptions& options, std::int64_t index,
                        const std::vector<std::int64_t>& tile_sizes) {
  const std::vector<DType> dtypes = dtypes_for(op, options);
  const std::int64_t shape = options.most_shapes > 0 ? index % options.most_shapes : index;
  Draw draw(options.seed, op.name, shape);
  draw.favour(tile_sizes);
  Generated generated =
      op.generate(draw, {dtypes[shape % dtypes.size()], options.where, options.pattern});
  op.complete(generated.c);
  if (shape != index) {
    draw = Draw(options.seed, op.name, index);
    redraw_values(op, generated, draw);
  }
  generated.c.check_seed = draw.bits() >> 1;  // a case file holds it as an int64
  return generated;
}

std::optional<std::string> why_unavailable(const Implementation& implementation, int gpu_ordinal) {
  if (implementation.device == DeviceKind::cpu) return std::nullopt;
  const GpuInfo gpu = find_gpu(gpu_ordinal);
  return gpu.present() ? std::nullopt : std::optional("CUDA did not run: " + gpu.why_absent);
}

Verification verify(const Operator& op, const Implementation& implementation,
                    const VerifyOptions& options) {
  Scoreboard scoreboard(op, implementation, options.workers, options.known_failures);
  auto obstacle = why_unavailable(implementation, options.workers.gpu_ordinal);
  if (dtypes_for(op, options).empty()) obstacle = "no case has these types and settings";
  Verification verification = obstacle ? scoreboard.skipped(*obstacle)
                                       : PropertyRun(op, implementation, options, scoreboard).run();
  verification.seed = options.seed;
  verification.input = options.pattern_name;
  verification.request = request_of(op, options);
  return verification;
}

Verification replay(const Operator& op, const Implementation& implementation, const Case& c,
                    const std::string& origin, const WorkerOptions& workers) {
  Scoreboard scoreboard(op, implementation, workers, {});
  if (const auto obstacle = why_unavailable(implementation, workers.gpu_ordinal)) {
    return scoreboard.skipped(*obstacle);
  }
  const auto runner = make_runner(implementation, workers);
  const Examiner examiner(op, implementation, *runner);
  set_crash_note(fmt::format("backcheck: {} crashed in {}\n", implementation.name, origin));
  Examination examination;
  try {
    examination = examiner.examine(c, {true, examiner.probes()});
  } catch (const Interrupted&) {
    return {.op = op.name,
            .implementation = implementation.name,
            .input = origin,
            .verdict = Verdict::interrupted};
  }
  scoreboard.add({c, {}}, examination);
  Verification verification = scoreboard.result(examiner.probes());
  verification.input = origin;
  verification.seed = c.check_seed;
  // A saved case with empty outputs is about conduct, and that has been judged.
  if (verification.verdict == Verdict::inconclusive && examination.tally.elements == 0) {
    verification.verdict = Verdict::passed;
    verification.reason.clear();
  }
  if (examination.finding) {
    verification.verdict = Verdict::failed;
    verification.failure = {.finding = *examination.finding,
                            .origin = "the case",
                            .smallest_case = describe(c),
                            .case_file = origin};
  }
  return verification;
}

}  // namespace backcheck::harness
