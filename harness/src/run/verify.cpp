#include <algorithm>
#include <mutex>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/crash_note.hpp>
#include <backcheck/harness/device.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/signature.hpp>
#include <backcheck/harness/verify.hpp>

#include "run/refill.hpp"
#include "run/scoreboard.hpp"
#include "run/triage.hpp"

namespace backcheck::harness {
namespace {

using reports::Verdict;
using reports::Verification;
using Clock = std::chrono::steady_clock;

/// Fewer cases may fit in memory at once than there are cores, above all on a real pattern.
int job_count(const Operator& op, const VerifyOptions& options) {
  if (op.is_hosted()) return 1;
  if (options.jobs > 0) return options.jobs;
  constexpr std::int64_t kBytesPerEntry = 2048;
  std::int64_t per_job = std::int64_t{512} << 20;
  if (const Pattern* pattern = options.pattern) {
    per_job =
        2 * std::max(2 * per_job,
                     kBytesPerEntry * std::max({pattern->entries(), pattern->rows, pattern->cols}));
  }
  return static_cast<int>(
      std::clamp<std::int64_t>(available_memory() / per_job, 1, available_cores()));
}

std::optional<std::string> obstacle_to(const Implementation& implementation,
                                       const WorkerOptions& workers) {
  const std::string& tool = workers.sanitizer;
  if (implementation.device == DeviceKind::cpu && !tool.empty() && tool != "memcheck") {
    return tool + " watches only a GPU";
  }
  return why_unavailable(implementation, workers.gpu_ordinal);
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
  if (op.is_hosted()) flags.push_back("--signature " + op.signature->text);
  if (options.only_working_sizes) flags.emplace_back("--working-sizes");
  if (options.large) flags.emplace_back("--large");
  if (!options.workers.sanitizer.empty()) {
    flags.push_back("--sanitize-with " + options.workers.sanitizer);
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

/// What ends a process, then wrong values, then the rest. Plain cases come first in each.
std::array<bool, 4> rank_of(const Triage::Report& report) {
  const std::string& check = report.failure.finding.check;
  const Conduct& conduct = report.smallest.conduct;
  return {!report.repeats, check != kRuinedContextCheck && check != "crash" && check != kHangCheck,
          check != kValuesCheck, !conduct.layouts.empty() || !conduct.probe.empty()};
}

class PropertyRun {
 public:
  PropertyRun(const Operator& op, const Implementation& implementation,
              const VerifyOptions& options, Scoreboard& scoreboard)
      : op_(op),
        implementation_(implementation),
        options_(options),
        scoreboard_(scoreboard),
        tester_(make_tester(op, implementation, options)),
        probes_(tester_->probes()),
        usual_probes_(probes_) {
    // On a GPU each bad index may cost a worker.
    if (std::erase(usual_probes_, kBadIndicesCheck) > 0 && !options.checks) {
      most_indexed_ = implementation.device == DeviceKind::cuda ? 1 : 12;
    }
  }

  Verification run() {
    if (const auto obstacle = tester_->obstacle()) return scoreboard_.skipped(*obstacle);
    bool was_interrupted = false;
    try {
      if (options_.shard.index == 1) examine_stored();
      if (!is_over_) examine_generated();
      try_bad_indices();
    } catch (const Interrupted&) {
      was_interrupted = true;
    } catch (const DeviceError&) {
      // Or else the failing case may be the cause, and must not be lost.
      if (!found_ && reports_.empty()) throw;
    }
    Verification verification = scoreboard_.result(*tester_);
    if (was_interrupted) verification.verdict = Verdict::interrupted;
    if (found_) triage(std::move(*found_));
    if (reports_.empty()) return verification;
    std::ranges::stable_sort(reports_, {}, rank_of);
    verification.verdict = reports_.front().repeats ? Verdict::failed : Verdict::flaky;
    verification.failure = reports_.front().failure;
    for (Triage::Report& report : std::span(reports_).subspan(1)) {
      if (!report.repeats) report.failure.diagnosis.emplace_back("it did not happen again");
      verification.further_failures.push_back(std::move(report.failure));
    }
    return verification;
  }

 private:
  const Triage::Report& triage(Counterexample found) {
    Triage triage(implementation_, options_, *tester_,
                  std::bind_front(&Scoreboard::is_known, &scoreboard_), std::move(found));
    return reports_.emplace_back(
        triage.run(options_.shrink_budget / (reports_.empty() ? 1 : 4), job_count(op_, options_)));
  }

  /// The user's saved cases, and then the pinned ones. They get every probe.
  void examine_stored() {
    std::vector<std::pair<std::string, Case>> stored = options_.saved_cases;
    if (options_.pattern == nullptr && options_.where.clauses().empty()) {
      for (const Case& c : op_.pinned) {
        stored.emplace_back(fmt::format("pinned case {}", &c - op_.pinned.data()), c);
      }
      for (Case& c : pinned_recipes(op_, implementation_, options_)) {
        stored.emplace_back(
            fmt::format("pinned case {}", stored.size() - options_.saved_cases.size()),
            std::move(c));
      }
    }
    const std::vector<DType> dtypes = dtypes_for(op_, options_);
    for (std::int64_t i = 0; i < std::ssize(stored) && !is_over_; ++i) {
      const auto& [origin, c] = stored[i];
      if (std::ranges::count(dtypes, c.dtype) == 0) continue;
      const CheckChoice usual{true, !origin.starts_with("pinned") ? probes_
                                    : c.recipe                    ? std::vector<std::string>()
                                                                  : usual_probes_};
      note_for_a_crash(origin);
      // Not within the braces: GCC 12 destroys a nested aggregate twice if what follows it throws.
      Examination examination = tester_->examine(c, options_.checks.value_or(usual));
      count(i - std::ssize(stored), origin, {{c, {}}, std::move(examination)});
    }
  }

  /// Keeps the first judged cases among those with the most kinds of bad index to try.
  void keep_for_bad_indices(std::int64_t index, const std::string& origin, const Case& c) {
    std::int64_t kinds = 0;
    for (const InputSpec& input : op_.inputs) {
      const auto found = c.inputs.find(input.name);
      if (input.kind != InputKind::index || found == c.inputs.end()) continue;
      if (found->second.size() > 0) kinds += found->second.dtype() == DType::int64 ? 3 : 2;
    }
    const std::pair rank(-kinds, index);
    if (kinds == 0 || most_indexed_ == 0) return;
    if (indexed_.size() == most_indexed_ && indexed_.rbegin()->first < rank) return;
    indexed_[rank] = {origin, c};
    if (indexed_.size() > most_indexed_) indexed_.erase(std::prev(indexed_.end()));
  }

  void try_bad_indices() {
    for (const auto& [rank, kept] : indexed_) {
      if (is_over_) return;
      const auto& [origin, c] = kept;
      Examination examination = tester_->examine(c, {false, {kBadIndicesCheck}});
      // The case has been counted.
      examination.tally = {};
      std::erase_if(examination.checks,
                    [](const auto& check) { return check != kBadIndicesCheck; });
      record(rank.second, origin, {c, {}}, std::move(examination));
    }
  }

  /// One probe a case keeps the rate up. The first that applies, in a random order, is taken.
  CheckChoice checks_for(std::int64_t index) const {
    CheckChoice choice{true, {}, true};
    Draw draw(options_.seed, "probes", index);
    for (const auto p : draw.permutation(std::ssize(usual_probes_))) {
      choice.probes.push_back(usual_probes_[p]);
    }
    return choice;
  }

  bool is_out_of_time() const { return options_.time && Clock::now() - start_ > *options_.time; }

  /// Judges the shard's next cases, as `drawn` narrows them.
  void examine_round(std::int64_t turns, const VerifyOptions& drawn) {
    const auto jobs = static_cast<int>(std::min<std::int64_t>(job_count(op_, options_), turns));
    for_each_until(jobs, [&](std::int64_t turn) {
      if (turn >= turns || is_out_of_time()) return false;
      const std::int64_t index = (turns_ + turn) * options_.shard.count + options_.shard.index - 1;
      const std::string origin = fmt::format("case {} of seed {}", index, options_.seed);
      note_for_a_crash(origin);
      auto all = tester_->try_case(index, drawn, options_.checks.value_or(checks_for(index)));
      return std::ranges::all_of(
          all, [&](Examined& one) { return count(index, origin, std::move(one)); });
    });
    turns_ += turns;
  }

  /// Each round replaces the cases that the last one declined. A round depends only on the whole of
  /// those before it, so the threads change nothing.
  void examine_generated() {
    start_ = Clock::now();
    const auto& [shard, shards] = options_.shard;
    const std::int64_t budget =
        options_.cases / shards + (shard <= options_.cases % shards ? 1 : 0);
    examine_round(budget, options_);
    while (!is_over_ && !is_out_of_time() && refill_.missing(budget) > 0) {
      if (!refill_.is_worth_a_round(budget)) return scoreboard_.fall_short(refill_.missing(budget));
      examine_round(refill_.missing(budget), narrowed(op_, options_, scoreboard_.result(*tester_)));
    }
    scoreboard_.fall_short(refill_.missing_in_time(budget));
  }

  void note_for_a_crash(const std::string& origin) const {
    set_crash_note(
        fmt::format("backcheck: {} on {} crashed in {}\n", op_.name, implementation_.name, origin));
  }

  bool count(std::int64_t index, const std::string& origin, Examined examined) {
    auto& [generated, examination] = examined;
    if (examination.completed) generated.c = std::move(*examination.completed);
    const std::scoped_lock lock(mutex_);
    if (index >= 0) refill_.add(generated.c, examination);
    if (index >= 0 && examination.tally.cases > 0 && !examination.finding) {
      keep_for_bad_indices(index, origin, generated.c);
    }
    if (options_.on_progress) options_.on_progress(examined_ += examination.tally.cases);
    return record(index, origin, std::move(generated), std::move(examination));
  }

  /// Whether the run goes on.
  bool record(std::int64_t index, const std::string& origin, Generated generated,
              Examination examination) {
    const bool is_known = scoreboard_.add(generated, examination);
    if (!examination.finding) return true;
    const Finding finding = *examination.finding;
    if (is_known && finding.check == kHangCheck) tester_->shorten_timeout();
    if (is_known) return true;
    Counterexample found{index, origin, std::move(generated.c), std::move(examination), finding};
    if (op_.is_hosted()) {
      const Triage::Report& report = triage(std::move(found));
      is_over_ = !tester_->set_aside(report.smallest, report.failure.finding) ||
                 reports_.size() >= options_.most_findings;
      return !is_over_;
    }
    // The lowest number wins, so that the report does not depend on the threads.
    if (!found_ || index < found_->index) found_ = std::move(found);
    is_over_ = true;
    return false;
  }

  const Operator& op_;
  const Implementation& implementation_;
  const VerifyOptions& options_;
  Scoreboard& scoreboard_;
  std::unique_ptr<Tester> tester_;
  std::vector<std::string> probes_;
  std::vector<std::string> usual_probes_;
  std::size_t most_indexed_ = 0;
  std::map<std::pair<std::int64_t, std::int64_t>, std::pair<std::string, Case>> indexed_;
  Clock::time_point start_;
  std::int64_t turns_ = 0;
  std::mutex mutex_;
  Refill refill_;
  std::int64_t examined_ = 0;
  std::optional<Counterexample> found_;  ///< waits for the other threads
  std::vector<Triage::Report> reports_;
  bool is_over_ = false;
};

}  // namespace

std::optional<std::string> why_unavailable(const Implementation& implementation, int gpu_ordinal) {
  const Hosting& hosting = implementation.hosting;
  if (hosting.obstacle || hosting.finds_its_device || implementation.device == DeviceKind::cpu)
    return hosting.obstacle;
  const GpuInfo gpu = find_gpu(gpu_ordinal);
  return gpu.present() ? std::nullopt : std::optional("CUDA did not run: " + gpu.why_absent);
}

Verification verify(const Operator& op, const Implementation& implementation,
                    const VerifyOptions& options) {
  Scoreboard scoreboard(op, implementation, options.workers, options.known_failures);
  if (options.dtypes_are_named) scoreboard.require(options.dtypes);
  auto obstacle = obstacle_to(implementation, options.workers);
  if (dtypes_for(op, options).empty()) obstacle = "no case has these types and settings";
  Verification verification{
      .op = op.name, .implementation = implementation.name, .verdict = Verdict::interrupted};
  try {
    verification = obstacle ? scoreboard.skipped(*obstacle)
                            : PropertyRun(op, implementation, options, scoreboard).run();
  } catch (const Interrupted&) {
    verification.reason = "it had not begun";
  }
  verification.seed = options.seed;
  verification.input = options.pattern_name;
  verification.request = request_of(op, options);
  return verification;
}

Verification replay(const Operator& op, const Implementation& implementation, const Case& c,
                    const std::string& origin, const WorkerOptions& workers) {
  Scoreboard scoreboard(op, implementation, workers, {});
  if (const auto obstacle = obstacle_to(implementation, workers)) {
    return scoreboard.skipped(*obstacle);
  }
  const auto tester =
      make_tester(op, implementation, {.dtypes = {c.dtype}, .workers = workers}, &c);
  if (const auto obstacle = tester->obstacle()) return scoreboard.skipped(*obstacle);
  set_crash_note(fmt::format("backcheck: {} crashed in {}\n", implementation.name, origin));
  Examination examination;
  try {
    examination = tester->examine(c, {true, tester->probes()});
  } catch (const Interrupted&) {
    return {.op = op.name,
            .implementation = implementation.name,
            .input = origin,
            .verdict = Verdict::interrupted};
  }
  scoreboard.add({c, {}}, examination);
  Verification verification = scoreboard.result(*tester, true);
  verification.input = origin;
  verification.seed = c.check_seed;
  if (examination.tally.out_of_memory > 0) {
    verification.reason = "the device has too little free memory for this case";
  } else if (verification.verdict == Verdict::inconclusive && examination.tally.elements == 0 &&
             !examination.is_void && verification.shortfalls.empty()) {
    // A saved case with empty outputs is about conduct, and that has been judged.
    verification.verdict = Verdict::passed;
    verification.reason.clear();
  }
  if (examination.finding) {
    verification.verdict = Verdict::failed;
    verification.failure = {
        .finding = *examination.finding,
        .origin = "the case",
        .smallest_case = describe(op, examination.completed.value_or(c)),
        .case_file = origin,
        .diagnosis = tester->hints(examination.completed.value_or(c), *examination.finding)};
  }
  return verification;
}

}  // namespace backcheck::harness
