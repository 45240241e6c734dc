// A time is lost if it rose by over 5% and beyond the noise, once its peers' rise, which is the
// machine's, is taken off. The noise is the largest of four estimates: from the samples, from how
// the machine's speed moved within the run, from the row's earlier runs, and from how the changes
// of all rows scatter. With enough samples, the ratio to the peer that took turns with ours must
// have risen too. scripts/regression_rates.py measures how often this is right.
//
// All ratios here are logarithms.
#include "losses.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include <backcheck/reports/render.hpp>

namespace backcheck::reports {
namespace {

constexpr double kLeastSlowdown = 1.05;
constexpr double kLeastErrorGrowth = 1.25;

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

/// A standard deviation, from the steps between neighbours but the largest two, which one true
/// change, even if it was undone, would make. 0 for too few values.
double scatter_in_time(const std::vector<double>& values) {
  if (values.size() < 4) return 0;
  std::vector<double> squares(values.size() - 1);
  for (std::size_t i = 0; i < squares.size(); ++i)
    squares[i] = std::pow(values[i + 1] - values[i], 2);
  std::ranges::sort(squares);
  return 1.3 * std::sqrt(std::accumulate(squares.begin(), squares.end() - 2, 0.0) /
                         static_cast<double>(squares.size() - 2));
}

/// A standard deviation, from the narrowest range that holds half of the values: the others may
/// have truly moved.
double scatter_of_densest(std::vector<double> values) {
  if (values.size() < 8) return 0;
  std::ranges::sort(values);
  const std::size_t span = (values.size() - 1) / 2;
  double narrowest = values.back() - values.front();
  for (std::size_t i = span; i < values.size(); ++i) {
    narrowest = std::min(narrowest, values[i] - values[i - span]);
  }
  return narrowest / 1.349;
}

/// The standard deviations that noise passes, in any of so many rows, once in a hundred runs.
double deviations_for(std::size_t rows) {
  double deviations = 2;
  while (std::erfc(deviations / std::numbers::sqrt2) / 2 * static_cast<double>(rows) > 0.01) {
    deviations += 0.05;
  }
  return deviations;
}

struct Rise {
  double size = 0;
  double noise = 0;  ///< its standard deviation
  double limit = 0;  ///< above which it counts
};

using Rises = std::vector<std::optional<Rise>>;
/// The level of `point` that compares with that of `now`, if it has one.
using Measure = std::optional<Level> (*)(const Point& point, const Point& now);

std::optional<Level> own_level(const Point& point, const Point& /*now*/) { return point.own; }

std::optional<Level> paired_level(const Point& point, const Point& now) {
  return point.paired && point.race->partner == now.race->partner ? point.paired : std::nullopt;
}

std::optional<Rise> rise_of(const Row& row, const std::vector<Point>& base, Measure measure) {
  const std::optional<Level> now = measure(row.point, row.point);
  if (!now) return std::nullopt;
  const auto figures = [&](const std::vector<Point>& points, double Level::* figure) {
    std::vector<double> all;
    all.reserve(points.size());
    for (const Point& point : points) {
      if (const auto level = measure(point, row.point)) all.push_back(*level.*figure);
    }
    return all;
  };
  std::vector<double> before = figures(base, &Level::log);
  if (before.empty()) return std::nullopt;
  const double share = 1 / static_cast<double>(before.size());
  const double by_samples =
      std::hypot(now->error, median(figures(base, &Level::error)) * std::sqrt(share));
  const double by_runs =
      scatter_in_time(figures(row.series->window, &Level::log)) * std::sqrt(1 + share);
  return Rise{now->log - median(std::move(before)), std::max(by_samples, by_runs)};
}

Rises rises_of(const std::vector<Row>& rows, std::vector<Point> Series::* kind, Measure measure) {
  Rises rises(rows.size());
  std::vector<double> sizes;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Rise>& rise = rises[i] = rise_of(rows[i], rows[i].series->*kind, measure);
    if (rise) sizes.push_back(rise->size);
  }
  const double by_rows = scatter_of_densest(sizes);
  const double deviations = deviations_for(sizes.size());
  for (std::optional<Rise>& rise : rises) {
    if (rise)
      rise->limit = std::max(std::log(kLeastSlowdown), deviations * std::max(rise->noise, by_rows));
  }
  return rises;
}

/// Never negative: a peer that got faster makes ours no slower.
double rise_of_peers(const std::vector<Point>& base, const Race& now) {
  std::vector<double> ratios;
  for (const auto& [name, time] : now.peers) {
    for (const Point& point : base) {
      const auto earlier = point.race->peers.find(name);
      if (earlier != point.race->peers.end()) ratios.push_back(time.value / earlier->second.value);
    }
  }
  return ratios.empty() ? 0 : std::max(0.0, std::log(median(std::move(ratios))));
}

void judge_time(Change& change, const Rise& own, const std::optional<Rise>& paired, double peers) {
  double loss = own.size - peers;
  double limit = own.limit;
  bool is_lost = loss > limit && (!paired || paired->size > std::log(kLeastSlowdown));
  // On an unsteady machine the ratio to the partner is the surer figure, unless the partner has
  // itself got faster by more than the machine explains.
  if (!is_lost && paired && paired->limit < own.limit && paired->size - own.size < own.limit) {
    loss = paired->size;
    limit = paired->limit;
    is_lost = loss > limit;
  }
  change.shift = is_lost ? Shift::lost : own.size < -own.limit ? Shift::gained : Shift::none;
  change.net_ratio = std::exp(loss);
  change.threshold = std::exp(limit);
}

void judge_error(Change& change, const Rise& own) {
  const double limit = std::log(kLeastErrorGrowth);
  change.shift = own.size > limit ? Shift::lost : own.size < -limit ? Shift::gained : Shift::none;
  change.net_ratio = std::exp(own.size);
  change.threshold = kLeastErrorGrowth;
}

}  // namespace

std::vector<std::optional<Change>> judge(const std::vector<Row>& rows, Quantity quantity,
                                         std::vector<Point> Series::* kind) {
  const Rises own = rises_of(rows, kind, own_level);
  const Rises paired = rises_of(rows, kind, paired_level);
  std::vector<std::optional<Change>> changes(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Rise>& rise = own[i];
    if (!rise) continue;
    const Point& now = rows[i].point;
    const std::vector<Point>& base = rows[i].series->*kind;
    std::vector<double> values(base.size());
    std::ranges::transform(base, values.begin(), &Point::value);
    Change& change = changes[i].emplace(
        Change{.quantity = quantity, .before = median(std::move(values)), .after = now.value});
    if (quantity == Quantity::speed) {
      judge_time(change, *rise, paired[i], rise_of_peers(base, *now.race));
    } else {
      judge_error(change, *rise);
    }
  }
  return changes;
}

Level level_of_ulps(double ulps) {
  // Correct rounding can give half an ULP, so growth up to there is no loss.
  return {std::log(std::max(ulps, 0.5 / kLeastErrorGrowth))};
}

}  // namespace backcheck::reports
