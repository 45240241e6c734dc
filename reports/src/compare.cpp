// The runs are gone through in order, and each row keeps the last few of its values that were no
// loss. So a loss never becomes the baseline by lasting.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/format.h>

#include <backcheck/reports/compare.hpp>
#include <backcheck/reports/names.hpp>

#include "archive.hpp"
#include "comparison_notes.hpp"
#include "losses.hpp"

namespace backcheck::reports {
namespace {

constexpr std::size_t kWindow = 7;

Level level_of(const Estimate& estimate) { return {std::log(estimate.value), estimate.error}; }

void take_in(const Row& row, bool is_loss, bool is_accepted, bool is_pinned) {
  Series& series = *row.series;
  if (is_pinned || (is_accepted && !series.pinned.empty())) series.pinned = {row.point};
  if (is_accepted || (is_pinned && is_loss)) {
    series.window.clear();
  } else if (is_loss) {
    series.losses.push_back(row.point);
    return;
  } else if (series.losses.size() == 1) {
    // Gone by the next run, it was most likely noise, and the window should know of it.
    series.window.push_back(series.losses.front());
  }
  series.losses.clear();
  series.window.push_back(row.point);
  while (series.window.size() > kWindow) series.window.erase(series.window.begin());
}

class Replay {
 public:
  explicit Replay(const Baseline& baseline) : baseline_(baseline) {}

  /// Adds the run's changes to `changes`, if that is not null.
  void add(const Outline& run, std::vector<Change>* changes) {
    add_rows(run, speed_rows(run), Quantity::speed, changes);
    add_rows(run, accuracy_rows(run), Quantity::accuracy, changes);
  }

 private:
  std::vector<Row> speed_rows(const Outline& run) {
    auto& known = speeds_[run.device];
    std::vector<Row> rows;
    for (const auto& [workload, race] : run.workloads) {
      for (const auto& [implementation, time] : race.ours) {
        const std::string name = row_name(workload, implementation);
        Point point{.value = time.value, .own = level_of(time), .race = &race};
        const auto paired = race.paired.find(implementation);
        if (paired != race.paired.end()) point.paired = level_of(paired->second);
        rows.push_back({name, workload, point, &known[name]});
      }
    }
    return rows;
  }

  std::vector<Row> accuracy_rows(const Outline& run) {
    auto& known = errors_[run.audit_seed];
    std::vector<Row> rows;
    rows.reserve(run.p99_ulps.size());
    for (const auto& [name, ulps] : run.p99_ulps) {
      rows.push_back({name, "", {ulps, level_of_ulps(ulps)}, &known[name]});
    }
    return rows;
  }

  void add_rows(const Outline& run, const std::vector<Row>& rows, Quantity quantity,
                std::vector<Change>* changes) const {
    const auto recent = judge(rows, quantity, &Series::window);
    const auto pinned =
        changes != nullptr ? judge(rows, quantity, &Series::pinned) : decltype(recent)(rows.size());
    const auto accepted = baseline_.accepted.find(run.name);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Row& row = rows[i];
      const std::optional<Change>& lately = recent[i];
      const std::optional<Change>& since_pin = pinned[i];
      const bool is_loss = lately && lately->shift == Shift::lost;
      const bool is_pinned = run.name == baseline_.pinned;
      const bool is_accepted = accepted != baseline_.accepted.end() &&
                               std::ranges::count(accepted->second, row.name) > 0;
      if (changes != nullptr && lately) {
        const bool has_drifted = !is_loss && since_pin && since_pin->shift == Shift::lost;
        const std::size_t runs = row.series->window.size();
        Change& change = changes->emplace_back(has_drifted ? *since_pin : *lately);
        change.name = row.name;
        change.workload = row.workload;
        change.against = has_drifted ? "the pinned baseline"
                         : runs == 1 ? "the baseline"
                                     : fmt::format("the median of {} runs", runs);
        if (change.shift == Shift::lost && (is_accepted || is_pinned))
          change.shift = Shift::accepted;
      }
      take_in(row, is_loss, is_accepted, is_pinned);
    }
  }

  const Baseline& baseline_;
  std::map<std::string, std::unordered_map<std::string, Series>> speeds_;    ///< by device
  std::map<std::uint64_t, std::unordered_map<std::string, Series>> errors_;  ///< by seed
};

}  // namespace

static void fields(Archive& field, Baseline& b) {
  field.format("backcheck baseline", 1);
  field("pinned", b.pinned);
  field("accepted", b.accepted);
}

std::string to_json(const Baseline& baseline) { return write_json(baseline); }

Baseline baseline_from_json(std::string_view text) { return read_json<Baseline>(text); }

std::int64_t Comparison::count(Shift shift) const {
  return std::ranges::count(changes, shift, &Change::shift);
}

Comparison compare(std::span<const Outline> runs, const Baseline& baseline) {
  Comparison comparison;
  Replay replay(baseline);
  for (const Outline& run : runs)
    replay.add(run, &run == &runs.back() ? &comparison.changes : nullptr);
  std::ranges::sort(comparison.changes, std::greater(), &Change::net_ratio);
  comparison.notes = notes_on(runs, baseline, comparison);
  return comparison;
}

}  // namespace backcheck::reports
