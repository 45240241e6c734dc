#include <algorithm>
#include <cmath>

#include <backcheck/reports/names.hpp>
#include <backcheck/reports/outcomes.hpp>
#include <backcheck/reports/outline.hpp>
#include <backcheck/reports/render.hpp>

#include "archive.hpp"
#include "figures.hpp"

namespace backcheck::reports {
namespace {

/// Rises whenever the figures are worked out differently, so that stored outlines are made again.
constexpr int kOutlineVersion = 1;

constexpr double kQuartile = 0.25;
/// Of times that are to be paired, or cut into parts.
constexpr std::size_t kEnoughSamples = 12;

using Samples = std::vector<double>;

/// A quantile of positive values.
Estimate estimate(const Samples& samples, double fraction) {
  // The true quantile lies this far either way, in rank, 19 times in 20: two standard errors.
  const double reach =
      2 * std::sqrt(fraction * (1 - fraction) / static_cast<double>(samples.size()));
  const double low = std::max(0.0, fraction - reach);
  const double high = std::min(1.0, fraction + reach);
  const double slope = std::log(quantile(samples, high) / quantile(samples, low)) / (high - low);
  return {rounded(quantile(samples, fraction), 5), rounded(slope * reach / 2, 2)};
}

/// The median ratio in the faster half of the pairs, which were disturbed least.
Estimate paired_ratio(const Samples& ours, const Samples& partner) {
  std::vector<std::pair<double, double>> pairs(ours.size());
  for (std::size_t i = 0; i < ours.size(); ++i)
    pairs[i] = {ours[i] * partner[i], ours[i] / partner[i]};
  std::ranges::sort(pairs);
  Samples ratios(pairs.size() / 2);
  for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] = pairs[i].second;
  return estimate(ratios, 0.5);
}

/// Half the range of the times that the samples' four quarters would give, as a share.
double wander_of(const Samples& samples) {
  std::array<double, 4> times{};
  for (std::size_t i = 0; i < times.size(); ++i) {
    times.at(i) = quantile(
        {samples.begin() + samples.size() * i / 4, samples.begin() + samples.size() * (i + 1) / 4},
        kQuartile);
  }
  return std::log(std::ranges::max(times) / std::ranges::min(times)) / 2;
}

bool is_usable(const Timing& timing) {
  return timing.samples_us.size() >= kFewestSamples &&
         std::ranges::all_of(timing.samples_us, [](double us) { return us > 1e-9 && us < 1e15; });
}

void add_times(Outline& outline, const std::vector<Measurement>& measurements) {
  Samples wanders;
  for (const Measurement& m : measurements) {
    Race& race = outline.workloads[name_of(m)];
    const auto partner =
        std::ranges::find_if(m.timings, [](const Timing& t) { return t.is_peer && is_usable(t); });
    if (partner != m.timings.end()) race.partner = partner->name;
    for (const Timing& t : m.timings) {
      if (!is_usable(t)) continue;
      (t.is_peer ? race.peers : race.ours)[t.name] = estimate(t.samples_us, kQuartile);
      if (t.is_peer || t.samples_us.size() < kEnoughSamples) continue;
      wanders.push_back(wander_of(t.samples_us));
      if (partner != m.timings.end() && partner->samples_us.size() == t.samples_us.size()) {
        race.paired[t.name] = paired_ratio(t.samples_us, partner->samples_us);
      }
    }
  }
  // Where the machine's speed moved under many rows, no row is surer than that, however alike its
  // own samples are. Less is what the samples' scatter alone gives.
  constexpr double kSteady = 0.03;
  const double wander = wanders.empty() ? 0 : rounded(quantile(wanders, 0.75), 2);
  if (wander <= kSteady) return;
  for (auto& [workload, race] : outline.workloads) {
    for (auto& [name, time] : race.ours) time.error = std::max(time.error, wander);
  }
}

void add_accuracy(Outline& outline, const Audit& audit) {
  if (audit.is_baseline || audit.errors.elements == 0 || audit.seed != outline.audit_seed) return;
  outline.p99_ulps[name_of(audit)] = rounded(audit.errors.ulps.p99, 4);
  // The longest sums have few elements, so their figure is steady only if results repeat.
  if (audit.spread.differing > 0) return;
  for (const Growth& growth : audit.growth) {
    if (growth.points.empty()) continue;
    const GrowthPoint& last = growth.points.back();
    outline.p99_ulps[name_of(audit) + ", " + growth.output + " over " + with_commas(last.terms) +
                     " terms"] = rounded(last.errors.ulps.p99, 4);
  }
}

}  // namespace

static void fields(Archive& field, Estimate& e) {
  // Short names: a year's outlines hold a million of these.
  field("v", e.value);
  field("e", e.error);
  field.check(e.value > 0, "is not positive");
}

static void fields(Archive& field, Race& r) {
  field("ours", r.ours);
  field("peers", r.peers);
  field("partner", r.partner);
  field("paired", r.paired);
}

static void fields(Archive& field, Outline& o) {
  field.format("backcheck outline " + std::to_string(kOutlineVersion), 1);
  field("bytes", o.bytes);
  field("time", o.time);
  field("commit", o.commit);
  field("card", o.card);
  field("device", o.device);
  field("passed", o.passed);
  field("wrong", o.wrong);
  field("gaps", o.gaps);
  field("workloads", o.workloads);
  field("audit_seed", o.audit_seed);
  field("p99_ulps", o.p99_ulps);
}

Outline outline_of(const Record& record, const std::string& name) {
  const std::vector<Verification> outcomes = outcomes_of(record);
  Outline outline{.name = name,
                  .time = record.time,
                  .commit = record.commit.empty() ? record.machine.backcheck_commit : record.commit,
                  .card = record.machine.card,
                  .device = timing_device(record),
                  .passed = std::ranges::count(outcomes, Verdict::passed, &Verification::verdict),
                  .wrong = std::ranges::count_if(outcomes, is_wrong, &Verification::verdict),
                  .gaps = std::ssize(gaps_of(record))};
  add_times(outline, record.measurements);
  if (!record.audits.empty()) outline.audit_seed = record.audits.front().seed;
  for (const Audit& audit : record.audits) add_accuracy(outline, audit);
  return outline;
}

std::string to_json(const Outline& outline) { return write_json(outline, Layout::compact); }

Outline outline_from_json(std::string_view text) { return read_json<Outline>(text); }

}  // namespace backcheck::reports
