#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace backcheck {

/// Up to kMaxRank sizes, none negative. Whatever would break that throws InvalidArgument.
class Shape {
 public:
  static constexpr int kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> sizes);
  explicit Shape(std::span<const std::int64_t> sizes);

  int rank() const { return rank_; }
  std::int64_t elements() const { return elements_; }
  std::int64_t operator[](int axis) const { return sizes_[axis]; }
  const std::int64_t* begin() const { return sizes_.data(); }
  const std::int64_t* end() const { return sizes_.data() + rank_; }

  /// The shape of one row: all sizes but the first.
  Shape row() const;
  /// `rows` rows of this shape.
  Shape stacked(std::int64_t rows) const;
  Shape with_size(int axis, std::int64_t size) const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
  std::int64_t elements_ = 1;
};

/// As in "[4, 8]".
std::string to_string(const Shape& shape);

}  // namespace backcheck
