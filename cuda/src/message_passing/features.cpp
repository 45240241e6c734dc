#include "message_passing/features.hpp"

#include <vector>

#include "common/sizes.hpp"

namespace backcheck::gpu {
namespace {

struct Axis {
  int size;
  bool in_x;
  bool in_y;
};

std::int64_t size_from_back(const Shape& shape, int back) {
  return back <= shape.rank() ? shape[shape.rank() - back] : 1;
}

/// Innermost first.
std::vector<Axis> merged_axes(const Shape& x, const Shape& y) {
  std::vector<Axis> axes;
  std::int64_t width = 1;
  for (int back = 1; back <= std::max(x.rank(), y.rank()); ++back) {
    const std::int64_t size = std::max(size_from_back(x, back), size_from_back(y, back));
    if (size == 1) continue;
    width = narrow_width(width * narrow_width(size));
    const Axis axis{static_cast<int>(size), size_from_back(x, back) > 1,
                    size_from_back(y, back) > 1};
    if (!axes.empty() && axes.back().in_x == axis.in_x && axes.back().in_y == axis.in_y) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

void append(IndexMap& map, int size, int stride) {
  map.sizes[map.rank] = size;
  map.strides[map.rank++] = stride;
}

OperandMap operand_map(const std::vector<Axis>& axes, bool Axis::* present) {
  OperandMap map;
  for (const Axis& axis : axes) {
    const int feature_stride = map.width * map.stretch;
    append(map.column, axis.size, axis.*present ? map.width : 0);
    append(axis.*present ? map.first_feature : map.stretch_offset, axis.size, feature_stride);
    (axis.*present ? map.width : map.stretch) *= axis.size;
  }
  return map;
}

}  // namespace

Features Features::of(const Messages& messages) {
  const Shape x = messages.x.shape.row();
  const auto axes = merged_axes(x, messages.y ? messages.y->shape.row() : x);
  const OperandMap x_map = operand_map(axes, &Axis::in_x);
  return {x_map.width * x_map.stretch, x_map, operand_map(axes, &Axis::in_y)};
}

}  // namespace backcheck::gpu
