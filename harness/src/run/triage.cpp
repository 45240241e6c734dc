#include "run/triage.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/crash_note.hpp>
#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/saving.hpp>
#include <backcheck/harness/shrink.hpp>
#include <backcheck/harness/working_sizes.hpp>

#include "diagnose/pictures.hpp"
#include "diagnose/symptoms.hpp"

namespace backcheck::harness {
namespace {

/// Runs of a failing case before it is said not to repeat.
constexpr int kRetries = 5;
/// The diagnosis judges cases until it has this many, or enough that fail.
constexpr std::int64_t kMostCasesToDiagnose = 3000;
constexpr std::size_t kEnoughFailures = 60;

CheckChoice only(const std::string& probe, const Finding& finding) {
  return {.values = probe.empty(),
          .probes = std::vector(probe.empty() ? 0 : 1, probe),
          .is_quick = true,
          .only = finding.subject};
}

}  // namespace

Triage::Triage(const Implementation& implementation, const VerifyOptions& options, Tester& tester,
               IsKnown is_known, Counterexample found)
    : op_(tester.op()),
      implementation_(implementation),
      options_(options),
      tester_(tester),
      is_known_(std::move(is_known)),
      found_(std::move(found)),
      same_check_(only(found_.examination.probe, found_.finding)),
      smallest_(found_.c),
      failure_{.finding = found_.finding, .origin = found_.origin, .case_index = found_.index} {}

Triage::Report Triage::run(std::chrono::seconds shrink_budget, int jobs) {
  const bool hangs = failure_.finding.check == kHangCheck;
  if (hangs) tester_.shorten_timeout();
  set_crash_note(fmt::format("backcheck: {} crashed while {} was being shrunk\n",
                             implementation_.name, found_.origin));
  bool repeats = true;
  std::vector<std::string> hints;
  try {
    if (confirm()) {
      shrink_case(shrink_budget);
      hints = tester_.hints(smallest_, failure_.finding);
      // Another fault may hang the cases that a diagnosis runs.
      tester_.shorten_timeout();
      if (options_.diagnosis_budget.count() > 0 && options_.pattern == nullptr) diagnose(jobs);
    } else if (has_only_lacked_memory_) {
      failure_.diagnosis.emplace_back("too little memory was free to run it again");
    } else {
      repeats = false;
    }
  } catch (const Interrupted&) {
    failure_.diagnosis.emplace_back(
        "the run was interrupted before it had finished with this case");
  } catch (const DeviceError& error) {
    // In the caller's own process, a ruined context stays ruined.
    failure_.diagnosis.push_back(fmt::format("nothing more could be run: {}", error.what()));
    hints = tester_.hints(smallest_, failure_.finding);
  }
  std::ranges::move(hints, std::back_inserter(failure_.diagnosis));
  if (hangs) failure_.finding = found_.finding;  // which says how long it was given at first
  if (const Case& pictured = found_.c.recipe ? smallest_ : found_.c; !pictured.recipe) {
    failure_.pictures = pictures_of_patterns(op_, pictured);
  }
  if (const auto& evidence = found_.examination.evidence) {
    std::ranges::move(pictures_of_errors(*evidence), std::back_inserter(failure_.pictures));
  }
  failure_.smallest_case = describe(op_, smallest_);
  if (!options_.case_folder.empty()) save();
  return {failure_, repeats, smallest_};
}

bool Triage::fails(Case& c, bool in_a_fresh_worker, double least_excess) {
  if (in_a_fresh_worker) tester_.restart();
  Examination seen = tester_.examine(c, same_check_);
  has_only_lacked_memory_ = has_only_lacked_memory_ && seen.tally.out_of_memory > 0;
  const auto& finding = seen.finding;
  // A smaller case may hang where the first one did not. One whole wait for that is enough.
  if (finding && finding->check == kHangCheck) tester_.shorten_timeout();
  if (!finding || finding->check != failure_.finding.check ||
      finding->subject != failure_.finding.subject || seen.excess < least_excess) {
    return false;
  }
  if (seen.completed) c = std::move(*seen.completed);
  if (!op_.is_hosted() || !same_check_.is_quick) failure_.finding = *finding;
  return true;
}

/// A saved case is replayed by a fresh worker, so that is where it has to fail.
bool Triage::confirm() {
  if (fails(found_.c, true)) {
    int only_when_fresh = 0;
    while (only_when_fresh < kRetries && !fails(found_.c, false) && fails(found_.c, true)) {
      ++only_when_fresh;
    }
    needs_fresh_workers_ = only_when_fresh == kRetries;
    if (needs_fresh_workers_) {
      failure_.diagnosis.emplace_back(
          "only the first call goes wrong; the same call again is right");
    }
    return true;
  }
  for (int attempt = 1; attempt < kRetries; ++attempt) {
    if (fails(found_.c, false)) return true;
  }
  return adopt_another_check();
}

/// What earlier cases left behind may have spoilt this one. A probe can show that by itself.
bool Triage::adopt_another_check() {
  CheckChoice every_check{true, tester_.probes()};
  // A second caller cannot be why it failed with one.
  if (found_.examination.probe != kTwoCallersCheck) {
    std::erase(every_check.probes, kTwoCallersCheck);
  }
  const auto examine_afresh = [&] {
    tester_.restart();
    return tester_.examine(found_.c, every_check);
  };
  const Examination all = examine_afresh();
  if (!all.finding) return false;
  if (all.finding->check == kHangCheck) tester_.shorten_timeout();
  // A kernel that fails now and then can fail any check once.
  if (all.finding->check != failure_.finding.check) {
    const auto again = examine_afresh().finding;
    if (!again || again->check != all.finding->check) return false;
  }
  failure_.finding = *all.finding;
  if (all.completed) smallest_ = found_.c = *all.completed;
  same_check_ = only(all.probe, *all.finding);
  return true;
}

/// Few simulations allow less than all of them do, so the last steps may have gone too far.
void Triage::take_last_sure_step(Shrunk& shrunk) {
  same_check_.is_quick = false;
  while (!shrunk.path.empty() && !fails(shrunk.path.back(), false)) shrunk.path.pop_back();
  same_check_.is_quick = true;
  shrunk.c = shrunk.path.empty() ? found_.c : shrunk.path.back();
  shrunk.steps = std::ssize(shrunk.path);
}

void Triage::shrink_case(std::chrono::seconds budget) {
  const double least_excess = std::min(3.0, found_.examination.excess);
  const auto is_known = [&](const Case& c) {
    return is_known_(traits_of(op_, c, {}), failure_.finding);
  };
  const bool is_apart = !is_known(found_.c);
  const auto shrink_with = [&](bool fresh_workers) {
    const auto still_fails = [&](Case& c) {
      // Shrinking must not slide from a new fault into a known one.
      return !(is_apart && is_known(c)) && fails(c, fresh_workers, least_excess);
    };
    Shrunk shrunk = shrink(op_, found_.c, still_fails, budget);
    if (op_.is_hosted()) take_last_sure_step(shrunk);
    smallest_ = std::move(shrunk.c);
    failure_.shrink_steps = shrunk.steps;
  };
  shrink_with(needs_fresh_workers_);
  if (needs_fresh_workers_ || failure_.shrink_steps == 0) return;
  for (int attempt = 0; attempt < kRetries; ++attempt) {
    if (fails(smallest_, true)) return;
  }
  // It failed only through what other cases had left behind.
  if (fails(found_.c, true)) shrink_with(true);
}

void Triage::diagnose(int jobs) {
  const auto deadline = std::chrono::steady_clock::now() + options_.diagnosis_budget;
  std::vector<Traits> failing;
  std::vector<Traits> passing;
  Symptoms symptoms;
  std::mutex mutex;
  for_each_until(jobs, [&](std::int64_t index) {
    if (index >= kMostCasesToDiagnose || std::chrono::steady_clock::now() > deadline) return false;
    const Generated generated = tester_.draw(index, options_);
    if (generated.c.recipe && !found_.c.recipe) return true;
    const Examination seen = tester_.examine(generated.c, same_check_);
    Traits traits =
        traits_of(op_, seen.completed ? *seen.completed : generated.c, generated.classes);
    const std::scoped_lock lock(mutex);
    if (!seen.finding) {
      const bool was_probed = same_check_.probes.empty() ||
                              std::ranges::count(seen.checks, same_check_.probes.front()) > 0;
      if (seen.tally.cases > 0 && was_probed) passing.push_back(std::move(traits));
    } else if (seen.finding->check == failure_.finding.check && !is_known_(traits, *seen.finding)) {
      failing.push_back(std::move(traits));
      if (seen.evidence) symptoms.add(*seen.evidence);
    }
    return failing.size() < kEnoughFailures;
  });
  if (failing.empty()) return;
  // Recipes say little of their classes, so where other cases fail too they would hide the cause.
  const auto is_recipe = [](const Traits& t) { return t.facts.contains(kWorkingSizesClass); };
  if (!std::ranges::all_of(failing, is_recipe)) {
    std::erase_if(failing, is_recipe);
    std::erase_if(passing, is_recipe);
  }

  const std::vector<Condition> conditions = common_ground(failing, passing);
  for (const Condition& condition : conditions) failure_.conditions.push_back(condition.text());
  failure_.diagnosis.push_back(fmt::format("{} of {} cases fail{}{}", failing.size(),
                                           failing.size() + passing.size(),
                                           conditions.empty() ? "" : ": ", in_words(conditions)));
  std::ranges::move(symptoms.sentences(), std::back_inserter(failure_.diagnosis));
}

void Triage::save() {
  try {
    failure_.case_file = save_case(options_.case_folder, op_, implementation_, smallest_);
  } catch (const std::exception& error) {
    failure_.smallest_case += fmt::format("(not saved: {})\n", error.what());
    return;
  }
  failure_.replay_command =
      replay_command(options_.program, implementation_, failure_.case_file, options_.workers);
}

}  // namespace backcheck::harness
