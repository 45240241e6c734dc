// Draws an input within what the signature says of it.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include <fmt/format.h>

#include <backcheck/harness/parallel.hpp>
#include <backcheck/harness/signature_cases.hpp>
#include <backcheck/harness/sparse_argument.hpp>

namespace backcheck::harness {
namespace {

using Values = std::vector<double>;

constexpr std::int64_t kMostEntries = 4100;
constexpr std::int64_t kTopIndices = 32;

std::int64_t width_of(const Shape& shape) {
  return shape.rank() == 0 ? 1 : shape[shape.rank() - 1];
}

/// Uniform, or skewed, or mostly one index, or only the two ends.
std::vector<std::int64_t> draw_indices(Draw& draw, std::int64_t limit, std::int64_t count) {
  const auto kind = draw.pick<std::string_view>({"uniform", "uniform", "skewed", "hub", "ends"});
  const std::int64_t hub = draw.below(limit);
  std::vector<std::int64_t> indices(count);
  for (std::int64_t& index : indices) {
    index = draw.below(limit);
    if (kind == "skewed")
      index = static_cast<std::int64_t>(static_cast<double>(limit) * std::pow(draw.uniform(), 4));
    if (kind == "hub" && draw.chance(0.9)) index = hub;
    if (kind == "ends") index = index % 2 * (limit - 1);
  }
  return indices;
}

SparseArgument draw_pattern(const Operand& input, const Shape& shape, Draw& draw) {
  SparseArgument sparse{
      input.is("csr") ? SparseFormat::csr : SparseFormat::coo, DType::int64, shape, {}};
  const std::int64_t places = shape.elements();
  if (places == 0) return sparse;
  const std::int64_t count =
      std::min(kMostEntries,
               draw.pick<std::int64_t>({0, 1, shape[0], 3 * shape[0], places / 2, 2 * places}));
  const auto rows = draw_indices(draw, shape[0], count);
  const auto cols = draw_indices(draw, shape[1], count);
  std::set<Coordinate> seen;
  for (std::int64_t k = 0; k < count; ++k) {
    const Coordinate entry{0, rows[k], cols[k]};
    if (!input.is("unique") || seen.insert(entry).second) sparse.entries.push_back(entry);
  }
  if (input.is("sorted")) std::ranges::sort(sparse.entries);
  return input.is("csr") ? sparse.take(sparse.row_order()) : sparse;
}

void move_into(const Interval& interval, const Scalars& scalars, std::string_view style, Draw& draw,
               Values& values) {
  const auto [low, high] = interval.reals(scalars);
  const bool is_bounded = std::isfinite(high - low);
  // Near one end, as a strong decay is.
  const bool is_crowded = is_bounded && (style == "a large offset" || style == "outliers");
  const double reach = (high - low) * draw.pick({0.1, 0.001});
  const bool at_the_low_end = draw.chance(0.5);
  const bool by_exponent = low > 0 && !interval.open_low && draw.chance(0.5);
  const bool redraws_all = is_crowded || style == "large values";
  if (std::isinf(low) && std::isinf(high)) return;
  for (double& value : values) {
    if (!redraws_all && low <= value && value <= high) continue;
    if (!is_bounded) {
      value = std::isfinite(low) ? low + std::abs(value) : high - std::abs(value);
    } else if (is_crowded) {
      value = at_the_low_end ? low + reach * draw.uniform() : high - reach * draw.uniform();
    } else if (by_exponent) {
      value = low * std::pow(high / low, draw.uniform());
    } else {
      value = std::lerp(low, high,
                        style == "ties" ? static_cast<double>(draw.below(5)) / 4 : draw.uniform());
    }
  }
}

/// Scattered, everywhere, or in a run at one end of each row, as padding makes.
void add_special(double special, Draw& draw, Tensor& tensor) {
  if (draw.chance(0.4)) return;
  const double share = draw.pick({0.2, 0.2, 0.6, 0.6, 1.0});
  const bool in_runs = tensor.shape().rank() > 0 && draw.chance(0.5);
  const bool leads = draw.chance(0.5);
  const std::int64_t width = width_of(tensor.shape());
  std::int64_t run = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (i % width == 0) run = draw.below(width);
    const std::int64_t from_the_end = leads ? i % width : width - 1 - i % width;
    if (in_runs ? from_the_end < run : draw.chance(share)) tensor.set(i, special);
  }
}

void admit_floats(const Operand& input, const Scalars& scalars, DType dtype, Values& values) {
  const FloatFormat& format = input.is("float8_e4m3fn") ? FloatFormat::float8_e4m3fn()
                              : input.is("float8_e5m2") ? FloatFormat::float8_e5m2()
                                                        : FloatFormat::of(dtype);
  const auto [low, high] =
      input.interval ? input.interval->reals(scalars) : std::pair(-HUGE_VAL, HUGE_VAL);
  const auto inward = [&](Wide end, bool is_low) {
    end = std::clamp(end, -format.largest, format.largest);
    // A value just beside an open 0 would be subnormal, which some devices read as 0.
    if (std::abs(end) == DBL_TRUE_MIN) end = std::copysign(format.smallest_normal, end);
    const Wide spacing = std::scalbn(2 * format.unit_roundoff,
                                     std::ilogb(std::max(std::abs(end), format.smallest_normal)));
    return static_cast<double>((is_low ? std::ceil(end / spacing) : std::floor(end / spacing)) *
                               spacing);
  };
  const double least = inward(low, true);
  const double greatest = inward(high, false);
  if (!(low <= least && least <= greatest && greatest <= high)) {
    throw SignatureError(
        input.name, fmt::format("its range holds no {}; widen it, or set `dtypes`",
                                input.dtype ? input.type_name() : std::string(name_of(dtype))));
  }
  for (double& value : values) {
    if (input.interval || std::isfinite(value)) value = std::clamp(value, least, greatest);
    // The tensor's own type is wider.
    if (format.precision < 8) value = static_cast<double>(format.round(value));
  }
}

void replace_repeats(std::span<double> row, double least) {
  const std::set<double> present(row.begin(), row.end());
  std::set<double> seen;
  for (double& value : row) {
    if (seen.insert(value).second) continue;
    while (present.contains(least)) ++least;
    value = least++;
  }
}

void admit_integers(const Operand& input, const Interval& interval, const Scalars& scalars,
                    std::int64_t width, Values& values) {
  const auto [low, high] = std::pair<double, double>(interval.integers(scalars));
  for (double& value : values) value = std::min(std::max(value, low), high);
  for (auto start = values.begin(); start != values.end(); start += width) {
    const std::span row(start, start + width);
    if (input.is("unique")) replace_repeats(row, low);
    if (input.is("sorted") || input.is("offsets")) std::ranges::sort(row);
  }
  if (!input.is("offsets")) return;
  values.front() = low;
  values.back() = high;
}

}  // namespace

std::vector<double> values_of(const Tensor& tensor) {
  Values values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = static_cast<double>(tensor.get(i));
  return values;
}

Tensor admitted(const Operand& input, const Shape& shape, std::vector<double> values,
                const Scalars& scalars, DType dtype) {
  Tensor tensor(input.dtype.value_or(dtype), shape);
  if (values.empty()) return tensor;
  const Values given = input.special ? values : Values();
  if (input.is_float()) {
    admit_floats(input, scalars, tensor.dtype(), values);
  } else if (input.interval && !input.is("bool")) {
    admit_integers(input, *input.interval, scalars, width_of(shape), values);
  }
  const Wide special = input.special ? round_to(tensor.dtype(), input.special->real(scalars)) : 0;
  for_stretches(tensor.size(), kStretchOfValues, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i)
      tensor.set(i, !given.empty() && given[i] == special ? special : values[i]);
  });
  return tensor;
}

void draw_input(const Operand& input, const Scalars& scalars, std::string_view style,
                const DrawFloats& floats, Draw& draw, Case& c) {
  Shape shape = input.shape(scalars);
  if (input.is_sparse()) {
    const SparseArgument pattern = draw_pattern(input, shape, draw);
    pattern.write(input.name, c);
    shape = {std::ssize(pattern.entries)};
  }
  Values values;
  if (input.initial) {
    // Near the module's own, which it may need, but not the ones and zeros that hide faults.
    values = values_of(*input.initial);
    for (double& value : values) value += (value == 0 ? 1 : value) * (draw.uniform() - 0.5);
  } else if (input.is_float()) {
    values = floats(shape);
    if (input.interval) move_into(*input.interval, scalars, style, draw, values);
  } else if (input.is("bool")) {
    const double share = draw.pick({0.1, 0.5, 0.5, 0.9, 1.0});
    while (std::ssize(values) < shape.elements()) values.push_back(draw.chance(share) ? 1 : 0);
  } else if (input.interval) {
    const auto [low, high] = input.interval->integers(scalars);
    const std::int64_t count = std::max<std::int64_t>(high - low + 1, 1);
    const std::int64_t skipped = style == kRamp ? count - std::min(count, kTopIndices) : 0;
    for (const std::int64_t index : draw_indices(draw, count - skipped, shape.elements()))
      values.push_back(static_cast<double>(low + skipped + index));
  }
  Tensor& tensor = c.inputs[input.key()] =
      admitted(input, shape, std::move(values), scalars, c.dtype);
  if (input.special && style != kRamp) add_special(input.special->real(scalars), draw, tensor);
}

}  // namespace backcheck::harness
