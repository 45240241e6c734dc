#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <backcheck/reports/names.hpp>

#include "comparison_notes.hpp"
#include "figures.hpp"

namespace backcheck::reports {
namespace {

std::int64_t rows_compared(const Comparison& comparison, Quantity quantity) {
  return std::ranges::count(comparison.changes, quantity, &Change::quantity);
}

/// In order.
std::vector<std::string> rows_of(const Outline& run) {
  std::vector<std::string> rows;
  for (const auto& [workload, race] : run.workloads) {
    for (const auto& [name, time] : race.ours) rows.push_back(row_name(workload, name));
  }
  for (const auto& [name, ulps] : run.p99_ulps) rows.push_back(name);
  std::ranges::sort(rows);
  return rows;
}

std::string some_of(const std::vector<std::string>& names) {
  return names.size() == 1 ? names.front()
                           : fmt::format("{} and {} more", names.front(), names.size() - 1);
}

/// All that can be said of two devices: how the lead over the same peers differs.
std::string across_devices(const Outline& there, const Outline& here) {
  std::string text = fmt::format(
      "Times are not compared across devices: these are from {}, and the earlier ones from {}.",
      here.device, there.device);
  double sum = 0;
  int pairs = 0;
  for (const auto& [workload, race] : here.workloads) {
    const auto earlier = there.workloads.find(workload);
    if (earlier == there.workloads.end()) continue;
    const Race& other = earlier->second;
    for (const auto& [name, ours] : race.ours) {
      for (const auto& [peer_name, peer] : race.peers) {
        if (!other.ours.contains(name) || !other.peers.contains(peer_name)) continue;
        sum += std::log(peer.value / ours.value * other.ours.at(name).value /
                        other.peers.at(peer_name).value);
        ++pairs;
      }
    }
  }
  if (pairs == 0) return text;
  return text + fmt::format(" The lead over the same peers is {:.2f} times what it was there.",
                            std::exp(sum / pairs));
}

void note_the_previous(std::span<const Outline> runs, const Comparison& comparison,
                       std::vector<std::string>& notes) {
  const Outline& now = runs.back();
  const Outline& previous = runs[runs.size() - 2];
  const bool is_elsewhere = previous.device != now.device;
  if (is_elsewhere && !now.workloads.empty() && !previous.workloads.empty() &&
      rows_compared(comparison, Quantity::speed) == 0) {
    notes.push_back(across_devices(previous, now));
  }
  if (previous.audit_seed != now.audit_seed && !now.p99_ulps.empty() &&
      !previous.p99_ulps.empty() && rows_compared(comparison, Quantity::accuracy) == 0) {
    notes.push_back(fmt::format(
        "Errors are not compared across seeds: these are from {}, and the earlier ones from {}.",
        now.audit_seed, previous.audit_seed));
  }
  std::vector<std::string> gone;
  std::ranges::set_difference(rows_of(previous), rows_of(now), std::back_inserter(gone));
  if (!gone.empty() && !is_elsewhere)
    notes.push_back("In the run before, but not in this: " + some_of(gone) + ".");
}

}  // namespace

std::vector<std::string> notes_on(std::span<const Outline> runs, const Baseline& baseline,
                                  const Comparison& comparison) {
  if (runs.size() == 1) return {};
  std::vector<std::string> notes;
  note_the_previous(runs, comparison, notes);
  const Outline& now = runs.back();
  if (const std::size_t fresh = rows_of(now).size() - comparison.changes.size(); fresh > 0) {
    notes.push_back(fmt::format("Rows with no baseline yet: {}.", fresh));
  }
  if (std::ranges::any_of(now.workloads, [](const auto& w) { return w.second.ours.empty(); })) {
    notes.push_back(fmt::format("Times with fewer than {} samples are left out.", kFewestSamples));
  }
  const auto noisy = std::ranges::count_if(comparison.changes, [](const Change& change) {
    return change.quantity == Quantity::speed && change.threshold > 1.1;
  });
  if (noisy > 0) {
    notes.push_back(fmt::format("Too noisy to show a loss of 10%: {} of {} times.", noisy,
                                rows_compared(comparison, Quantity::speed)));
  }
  const auto pinned = std::ranges::find(runs, baseline.pinned, &Outline::name);
  if (!baseline.pinned.empty() && pinned == runs.end()) {
    notes.push_back("The pinned run, " + baseline.pinned + ", is not among the runs.");
  } else if (!baseline.pinned.empty() && pinned->device != now.device) {
    notes.push_back("The pinned run's times are from " + pinned->device +
                    ", so they do not apply.");
  }
  return notes;
}

std::string describe(const Change& c) {
  const std::string figures =
      fmt::format("from {} to {} {}, against {}", figure(c.before), figure(c.after),
                  c.quantity == Quantity::speed ? "us" : "ULPs", c.against);
  if (c.quantity == Quantity::accuracy) return "the 99th percentile of the error went " + figures;
  const double own = 100 * (c.after / c.before - 1);
  const double net = 100 * (c.net_ratio - 1);
  return fmt::format(
      "{:+.1f}% in time, {}{}; the limit is {:+.1f}%", own, figures,
      std::abs(own - net) < 0.5 ? "" : fmt::format("; {:+.1f}% beside the peers", net),
      100 * (c.threshold - 1));
}

std::string summarize(const Comparison& comparison) {
  if (comparison.changes.empty()) return "nothing was compared: no time or error has a baseline";
  const std::int64_t accepted = comparison.count(Shift::accepted);
  return fmt::format("{} regressed, {} improved{}; times compared: {}, errors compared: {}",
                     comparison.count(Shift::lost), comparison.count(Shift::gained),
                     accepted > 0 ? fmt::format(", {} accepted", accepted) : "",
                     with_commas(rows_compared(comparison, Quantity::speed)),
                     with_commas(rows_compared(comparison, Quantity::accuracy)));
}

std::string render(const Comparison& comparison) {
  std::string text;
  for (const auto& [shift, word] :
       {std::pair(Shift::gained, "improved"), std::pair(Shift::accepted, "accepted"),
        std::pair(Shift::lost, "REGRESSED")}) {
    for (const Change& change : comparison.changes) {
      if (change.shift == shift)
        text += fmt::format("{}: {}\n  {}\n", change.name, word, describe(change));
    }
  }
  for (const std::string& note : comparison.notes) text += note + "\n";
  return text + "comparison: " + summarize(comparison) + "\n";
}

}  // namespace backcheck::reports
