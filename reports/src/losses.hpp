// Which of one run's rows have risen beyond their noise.
#pragma once

#include <backcheck/reports/compare.hpp>

namespace backcheck::reports {

/// An estimate's logarithm.
struct Level {
  double log = 0;
  double error = 0;
};

/// One row in one run.
struct Point {
  double value = 0;
  Level own;
  std::optional<Level> paired{};
  const Race* race = nullptr;  ///< of a time
};

/// What is remembered of a row.
struct Series {
  std::vector<Point> window;  ///< its last values that were no loss
  std::vector<Point> losses;  ///< since the window last grew
  std::vector<Point> pinned;  ///< at most one
};

struct Row {
  std::string name;
  std::string_view workload;
  Point point;
  Series* series = nullptr;
};

/// Each row beside its baseline of this kind, if it has one. The changes have no names yet.
std::vector<std::optional<Change>> judge(const std::vector<Row>& rows, Quantity quantity,
                                         std::vector<Point> Series::* kind);

Level level_of_ulps(double ulps);

}  // namespace backcheck::reports
