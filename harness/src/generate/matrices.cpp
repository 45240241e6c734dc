#include <algorithm>
#include <cmath>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

/// Each method adds about `count` entries, and may repeat some.
class Sketch {
 public:
  Sketch(Draw& draw, std::int64_t count, std::int64_t rows, std::int64_t cols)
      : draw_(draw), count_(count), rows_(rows), cols_(cols) {}

  void uniform(std::int64_t count) {
    for (std::int64_t k = 0; k < count; ++k) {
      const std::int64_t row = draw_.below(rows_);
      add(row, draw_.below(cols_));
    }
  }

  void power_law() {
    const std::int64_t hub_row = draw_.below(rows_);
    const std::int64_t hub_col = draw_.below(cols_);
    while (has_room()) {
      const std::int64_t row = (hub_row + rank_below(rows_)) % rows_;
      add(row, (hub_col + rank_below(cols_)) % cols_);
    }
  }

  void banded(std::int64_t width) {
    for (std::int64_t row = first_row(width); row < rows_ && has_room(); ++row) {
      const std::int64_t first = row - width / 2;
      for (std::int64_t col = std::max<std::int64_t>(first, 0); col < first + width; ++col) {
        add(row, col);
      }
    }
  }

  void blocks() {
    const auto side = draw_.one_of<std::int64_t>({2, 3, 4, 8, 16, 32});
    while (has_room()) {
      const std::int64_t top = draw_.below(rows_) / side * side;
      const std::int64_t left = draw_.below(cols_) / side * side;
      for (std::int64_t i = 0; i < side * side; ++i) add(top + i / side, left + i % side);
    }
  }

  void two_of_four() {
    for (std::int64_t row = first_row(cols_ / 2 + 1); row < rows_ && has_room(); ++row) {
      for (std::int64_t group = 0; group < cols_ && has_room(); group += 4) {
        const std::int64_t first = draw_.below(4);
        add(row, group + first);
        add(row, group + (first + 1 + draw_.below(3)) % 4);
      }
    }
  }

  void dense_line() {
    const bool is_row = draw_.percent(60);
    const std::int64_t lines = is_row ? rows_ : cols_;
    const auto line = draw_.one_of<std::int64_t>({0, lines - 1, draw_.below(lines)});
    for (std::int64_t i = 0; i < (is_row ? cols_ : rows_) && has_room(); ++i) {
      add(is_row ? line : i, is_row ? i : line);
    }
    uniform(draw_.percent(50) ? (count_ - std::ssize(entries.src)) / 4 : 0);
  }

  /// As magnitude pruning leaves a layer: some units are dead, and the rest vary in density.
  void pruned() {
    const std::int64_t salt = draw_.below(1 << 20);
    const auto liveliness = [&](std::int64_t unit) {
      return (unit * 2'654'435'761 + salt) / 64 % 8;
    };
    for (std::int64_t attempt = 0; attempt < 8 * count_ && has_room(); ++attempt) {
      const std::int64_t row = draw_.below(rows_);
      const std::int64_t col = draw_.below(cols_);
      if (draw_.below(49) < liveliness(row) * liveliness(rows_ + col)) add(row, col);
    }
  }

  EdgeList entries;

 private:
  bool has_room() const { return std::ssize(entries.src) < count_; }

  /// Where there are too few entries for every row, they fill the first rows or the last.
  std::int64_t first_row(std::int64_t row_length) {
    const std::int64_t rows = std::min(rows_, cols_);
    return draw_.below(2) == 0 ? 0 : std::max<std::int64_t>(rows - count_ / row_length - 1, 0);
  }

  std::int64_t rank_below(std::int64_t limit) {
    return static_cast<std::int64_t>(std::pow(static_cast<double>(limit + 1), draw_.uniform())) - 1;
  }

  void add(std::int64_t row, std::int64_t col) {
    if (row >= rows_ || col >= cols_ || !has_room()) return;
    entries.src.push_back(row);
    entries.dst.push_back(col);
  }

  Draw& draw_;
  std::int64_t count_;
  std::int64_t rows_;
  std::int64_t cols_;
};

}  // namespace

EdgeList draw_matrix(Draw& draw, Structure structure, std::int64_t count, std::int64_t rows,
                     std::int64_t cols) {
  if (count == 0 || rows == 0 || cols == 0) return {};
  Sketch sketch(draw, count, rows, cols);
  switch (structure) {
    case Structure::uniform: sketch.uniform(count); break;
    case Structure::power_law: sketch.power_law(); break;
    case Structure::banded: sketch.banded(std::min(count / rows + 2, 2 * cols)); break;
    case Structure::block: sketch.blocks(); break;
    case Structure::diagonal: sketch.banded(1); break;
    case Structure::two_of_four: sketch.two_of_four(); break;
    case Structure::dense_line: sketch.dense_line(); break;
    case Structure::pruned: sketch.pruned(); break;
    case Structure::graph: return draw_edges(draw, count, rows, cols);
  }
  return std::move(sketch.entries);
}

}  // namespace backcheck::harness
