// Classes of values that aim where nonlinear kernels break.
#include <algorithm>
#include <cmath>
#include <numeric>

#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {
namespace {

using Values = std::vector<double>;

/// Each line along the longest axis has its own mean, so that its sum rounds in its own way.
Values like_signs(Draw& draw, const Shape& shape) {
  const std::int64_t longest = shape.rank() == 0 ? 1 : std::ranges::max(shape);
  Values values(shape.elements());
  Values means;
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    std::int64_t line = 0;
    std::int64_t lines = 1;
    std::int64_t rest = i;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      if (shape[axis] == longest) continue;
      line += rest % shape[axis] * lines;
      lines *= shape[axis];
    }
    while (std::ssize(means) <= line) means.push_back(std::lerp(0.5, 1.25, draw.uniform()));
    values[i] = (0.25 + draw.uniform()) * means[line];
  }
  return values;
}

void add_ramp(const Shape& shape, Values& values) {
  constexpr double kHeight = 400;  // half of it overflows an exponential in float32
  const auto [length, stride] = longest_axis(shape);
  for (std::int64_t i = 0; double& value : values) {
    const auto position = static_cast<double>(i++ / stride % length + 1);
    value += kHeight * (position / static_cast<double>(length) - 1) - 8;
  }
}

/// Drawing would be a third of a case at size, so its later stretches have streams of their own.
void fill_with_normals(Draw& draw, Values& values) {
  const std::uint64_t seed = std::ssize(values) > kStretchOfValues ? draw.bits() : 0;
  for_stretches(std::ssize(values), kStretchOfValues, [&](std::int64_t first, std::int64_t end) {
    Draw own(seed, "normals", first);
    for (std::int64_t i = first; i < end; ++i) values[i] = (first == 0 ? draw : own).normal();
  });
}

}  // namespace

LongestAxis longest_axis(const Shape& shape) {
  if (shape.rank() == 0) return {};
  const auto* longest = std::ranges::max_element(shape);
  return {*longest, std::accumulate(longest + 1, shape.end(), std::int64_t{1}, std::multiplies())};
}

std::vector<double> draw_in_style(Draw& draw, const Shape& shape, std::string_view style) {
  if (style == "like signs") return like_signs(draw, shape);
  Values values(shape.elements());
  const std::size_t width = shape.rank() == 0 ? 1 : shape[shape.rank() - 1];
  // One factor for each run of so many elements.
  const auto scale = [&](std::size_t run, const auto& draw_factor) {
    double factor = 1;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i % run == 0) factor = draw_factor();
      values[i] *= factor;
    }
  };
  const auto element_or_row = [&] { return draw.chance(0.5) ? 1 : width; };
  if (style == "ties") {
    const bool has_even_rows = draw.chance(0.25);
    std::ranges::fill(values, has_even_rows ? 1 : draw.pick({1.0, 0.5}));
    scale(has_even_rows ? width : 1,
          [&] { return has_even_rows ? draw.normal() : static_cast<double>(draw.below(7) - 3); });
    return values;
  }
  fill_with_normals(draw, values);
  if (style == "wide ranges") {
    scale(element_or_row(), [&] { return std::ldexp(1.0, static_cast<int>(draw.below(17)) - 12); });
  } else if (style == "large values") {
    scale(values.size(), [&] { return draw.pick({4, 12, 50, 150}); });
  } else if (style == "a large offset") {
    const double offset = draw.pick({-1000, -120, -20, 20, 120, 1000});
    for (double& value : values) value += offset;
  } else if (style == "tiny norms") {
    scale(values.size(), [&] { return draw.pick({1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6}); });
  } else if (style == "zeros") {
    scale(element_or_row(), [&] { return draw.chance(0.6) ? 1 : 0; });
  } else if (style == "outliers") {
    const double factor = draw.pick({10, 100});
    const double rarity = 1.0 / static_cast<double>(std::max<std::size_t>(width, 4));
    scale(1, [&] { return draw.chance(rarity) ? factor : 1; });
  } else if (style == kRamp) {
    add_ramp(shape, values);
  }
  return values;
}

}  // namespace backcheck::harness
