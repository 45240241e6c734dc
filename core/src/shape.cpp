#include <algorithm>
#include <vector>

#include <backcheck/core/error.hpp>
#include <backcheck/core/shape.hpp>

namespace backcheck {
namespace {

// Leaves room to multiply a count of elements by their size.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 59;

}  // namespace

Shape::Shape(std::initializer_list<std::int64_t> sizes)
    : Shape(std::span(sizes.begin(), sizes.size())) {}

Shape::Shape(std::span<const std::int64_t> sizes) : rank_(static_cast<int>(sizes.size())) {
  if (sizes.size() > kMaxRank) {
    throw InvalidArgument("shape", "at most " + std::to_string(kMaxRank) + " axes",
                          std::to_string(sizes.size()));
  }
  std::ranges::copy(sizes, sizes_.begin());
  // Zeros are passed over, so that no product of some of the sizes can overflow either.
  std::int64_t extent = 1;
  for (const std::int64_t size : sizes) {
    if (size < 0) throw InvalidArgument("shape", "no negative size", to_string(*this));
    if (size > kMaxElements / extent) {
      throw InvalidArgument("shape", "at most 2^59 elements", to_string(*this));
    }
    extent *= std::max<std::int64_t>(size, 1);
    elements_ *= size;
  }
}

Shape Shape::row() const { return rank_ == 0 ? *this : Shape(std::span(begin() + 1, end())); }

Shape Shape::stacked(std::int64_t rows) const {
  std::vector<std::int64_t> sizes(rank_ + 1, rows);
  std::ranges::copy(*this, sizes.begin() + 1);
  return Shape(sizes);
}

Shape Shape::with_size(int axis, std::int64_t size) const {
  std::vector<std::int64_t> sizes(begin(), end());
  sizes.at(axis) = size;
  return Shape(sizes);
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(size));
  }
  return text + "]";
}

}  // namespace backcheck
