#include "run/scoreboard.hpp"

#include <algorithm>

#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::harness {

using reports::Verdict;
using reports::Verification;

namespace {

reports::Coverage coverage_of(const Operator& op, const Generated& generated,
                              ByName<std::int64_t> sizes) {
  const Case& c = generated.c;
  sizes.merge(c.recipe ? ByName<std::int64_t>(c.recipe->sizes) : op.sizes(c));
  reports::Coverage coverage;
  for (const auto& [name, size] : sizes) {
    coverage.sizes[name] = {size, size};
    // A range would not show that a kernel takes only whole vectors.
    if (size % 8 != 0) coverage.settings[name + " % 8"] = {"nonzero"};
  }
  for (const auto& [name, value] : traits_of(op, c, generated.classes).settings) {
    if (name != "dtype") coverage.settings[name] = {value};
  }
  return coverage;
}

}  // namespace

Scoreboard::Scoreboard(const Operator& op, const Implementation& implementation,
                       const WorkerOptions& workers, const std::vector<KnownFault>& known_failures)
    : op_(op),
      implementation_(implementation),
      is_sanitized_(is_under_sanitizer(workers)),
      verification_{.op = op.name,
                    .implementation = implementation.name,
                    .waivers = waivers_of(implementation.habits)} {
  if (op.derivative && !op.derivative->exemption.empty()) {
    verification_.checks_not_run = {kFiniteDifferencesCheck + (" of " + op.derivative->exemption)};
  }
  for (const KnownFault& fault : known_failures) {
    if (fault.op != op.name || fault.implementation != implementation.name) continue;
    Known& known = known_.emplace_back(Known{{}, fault.check});
    for (const std::string& text : fault.conditions) {
      known.conditions.push_back(Condition::parse(op, text));
    }
    verification_.known_failures.push_back({fault.label});
  }
}

void Scoreboard::require(const std::vector<DType>& dtypes) {
  for (const DType dtype : dtypes) verification_.named_dtypes.emplace_back(name_of(dtype));
}

bool Scoreboard::Known::covers(const Traits& traits) const {
  return std::ranges::all_of(conditions, [&](const Condition& c) { return c.holds(traits); });
}

bool Scoreboard::is_known(const Traits& traits, const Finding& finding) const {
  return std::ranges::any_of(
      known_, [&](const Known& known) { return known.covers(traits) && known.explains(finding); });
}

bool Scoreboard::count_known(const Generated& generated, const std::optional<Finding>& finding) {
  if (known_.empty()) return false;
  const Case& c = generated.c;
  Traits traits = traits_of(op_, c, generated.classes);
  // Writing a recipe out takes long, so only a failure is worth knowing the classes of.
  if (op_.working && (c.recipe ? finding.has_value() : !traits.knows_classes)) {
    for (const auto& [name, is_in] : op_.working->classify(c.recipe ? written_out(op_, c) : c))
      (is_in ? traits.facts : traits.ruled_out).emplace(name);
    traits.knows_classes = traits.knows_classes || c.recipe;
  }
  for (std::size_t i = 0; i < known_.size(); ++i) {
    if (!known_[i].covers(traits)) continue;
    ++verification_.known_failures[i].covered;
    if (finding && known_[i].explains(*finding)) ++verification_.known_failures[i].failed;
  }
  return finding && is_known(traits, *finding);
}

bool Scoreboard::add(const Generated& generated, const Examination& examination) {
  if (examination.is_void) return false;
  const DType dtype = generated.c.dtype;
  const std::string type(name_of(dtype));
  verification_.dtypes[type] += examination.tally;
  verification_.arithmetic[type] = describe(implementation_.arithmetic(dtype));
  if (examination.tally.out_of_memory > 0) return false;
  (examination.declined ? verification_.declined : verification_.judged)[type] +=
      coverage_of(op_, generated, examination.sizes);
  if (examination.declined) {
    verification_.declined_because = *examination.declined;
    return false;
  }
  for (const auto& [name, counts] : examination.outputs) {
    auto& [elements, strong] = verification_.outputs[type][name];
    elements += counts[0];
    strong += counts[1];
  }
  verification_.kinks_left_out += examination.kinks_left_out;
  for (const std::string& check : examination.checks) {
    // The sanitizer watches each buffer in place of the guard bands.
    ++verification_.checks[is_sanitized_ && check == kGuardCheck ? kSanitizerCheck : check];
  }
  for (const std::string& name : generated.classes) ++verification_.classes[name];
  return count_known(generated, examination.finding);
}

Verification Scoreboard::skipped(const std::string& reason) const {
  Verification verification = verification_;
  verification.verdict = Verdict::skipped;
  verification.reason = reason;
  return verification;
}

Verification Scoreboard::result(const Tester& tester, bool is_replay) const {
  Verification v = verification_;
  v.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  for (const std::string& probe : tester.probes()) {
    if (!v.checks.contains(probe)) v.checks_not_run.push_back(probe);
  }
  if (!is_replay) {
    for (const std::string& name : op_.classes) v.classes.try_emplace(name, 0);
  }
  tester.annotate(v);
  conclude(v);
  return v;
}

}  // namespace backcheck::harness
