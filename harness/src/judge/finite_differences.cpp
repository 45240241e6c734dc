// Central differences of the float64 forward, against the case's own random cotangent. They owe
// nothing to the backward's formula, so they judge the reference as well as the kernel.
#include <algorithm>

#include <fmt/format.h>

#include <backcheck/harness/examiner.hpp>

#include "judge/probe.hpp"

namespace backcheck::harness {
namespace {

/// A relative step h errs by about u / h through rounding and h^2 through truncation, so h is
/// near the cube root of float64's u.
constexpr Wide kStep = 0x1p-18L;
constexpr Wide kRoundoff = 0x1p-53L;
constexpr std::int64_t kMostCoordinates = 24;
constexpr std::int64_t kLargeCase = 4096;

struct Direction {
  std::string input;
  std::string gradient;
  std::optional<std::int64_t> coordinate;  ///< if only one element moves
  std::vector<Wide> step;
};

Wide step_for(Wide value) {
  if (value == 0) return kStep;
  // Elsewhere a step is lost to underflow, or leaves the range.
  const bool can_move = std::abs(value) > 0x1p-900L && std::abs(value) < 0x1p1000L;
  return can_move ? std::scalbn(kStep, std::ilogb(value)) : 0;
}

Correspondence line_up(const Derivative& derivative, const Case& c) {
  Correspondence lined_up{
      {DType::float64, {}, c.attributes, {std::string(argument_of(derivative.output))}}};
  for (const InputSpec& input : derivative.forward->inputs) {
    const auto found = c.inputs.find(input.name);
    if (found == c.inputs.end()) continue;
    lined_up.point.inputs[input.name] =
        input.kind == InputKind::value ? found->second.converted(DType::float64) : found->second;
  }
  if (derivative.line_up) derivative.line_up(c, lined_up);
  return lined_up;
}

std::int64_t derivative_at(const Correspondence& lined_up, const std::string& input,
                           std::int64_t element) {
  const auto found = lined_up.derivatives.find(input);
  return found == lined_up.derivatives.end() ? element : found->second[element];
}

/// Every coordinate of a small input, and random directions through a large one.
std::vector<Direction> draw_directions(const Derivative& derivative, const Case& c,
                                       const Correspondence& lined_up) {
  Draw draw(c.check_seed, kFiniteDifferencesCheck);
  const bool is_large = c.input_elements() > kLargeCase;
  std::vector<Direction> directions;
  for (const auto& [input, gradient] : derivative.gradients) {
    if (!c.asks_for(gradient)) continue;
    const Tensor& values = lined_up.point.input(input);
    const auto step_at = [&, &name = input](std::int64_t i) {
      return derivative_at(lined_up, name, i) == Correspondence::kExempt ? 0
                                                                         : step_for(values.get(i));
    };
    const bool one_by_one = values.size() <= kMostCoordinates && !is_large;
    const std::int64_t count = one_by_one ? values.size() : is_large ? 1 : 2;
    for (std::int64_t d = 0; d < count; ++d) {
      Direction direction{input, gradient, std::nullopt, std::vector<Wide>(values.size())};
      if (one_by_one) {
        direction.coordinate = d;
        direction.step[d] = step_at(d);
      }
      for (std::int64_t i = 0; i < values.size() && !one_by_one; ++i) {
        const double sign = draw.sign();
        direction.step[i] = step_at(i) * sign * static_cast<Wide>(4 + draw.below(4)) / 8;
      }
      if (std::ranges::count(direction.step, 0) < values.size())
        directions.push_back(std::move(direction));
    }
  }
  // Each direction costs four runs of the forward.
  if (is_large && !directions.empty()) return {draw.one_of(directions)};
  return directions;
}

struct Slope {
  Wide value = 0;
  Wide allowance = 0;
};

class Differences {
 public:
  Differences(const Derivative& derivative, const Correspondence& lined_up)
      : derivative_(derivative), point_(lined_up.point), weighed_(lined_up.weighed) {}

  /// Marks the output elements that are tied, or whose branch changes with the type or a step.
  std::vector<bool> find_kinks(const Case& c, const std::vector<Direction>& directions) const {
    if (!derivative_.branches) return {};
    const std::vector<std::int64_t> stored = derivative_.branches(c);
    std::vector<bool> kinks(stored.size());
    const auto mark = [&](const Case& at) {
      const std::vector<std::int64_t> branches = derivative_.branches(at);
      for (std::size_t i = 0; i < kinks.size(); ++i) {
        if (branches[i] != stored[i] || stored[i] == Derivative::kTied) kinks[i] = true;
      }
    };
    if (kinks.empty()) return kinks;
    mark(point_);
    for (const Direction& direction : directions) {
      for (const int multiple : {-2, -1, 1, 2}) mark(moved(direction, multiple));
    }
    return kinks;
  }

  /// The change in the sum of cotangent times output, for one step.
  Slope slope(const Direction& direction, const Tensor& cotangent) const {
    const auto far_back = forward(direction, -2);
    const auto back = forward(direction, -1);
    const auto ahead = forward(direction, 1);
    const auto far_ahead = forward(direction, 2);
    Slope slope;
    for (std::int64_t k = 0; k < cotangent.size(); ++k) {
      const Wide weight = cotangent.get(k);
      const std::int64_t i = weighed_.empty() ? k : weighed_[k];
      if (weight == 0 || i == Correspondence::kNowhere) continue;
      const Wide near = (ahead[i].value - back[i].value) / 2;
      const Wide far = (far_ahead[i].value - far_back[i].value) / 4;
      // Truncation grows with the step squared, so `far - near` is about three times near's own.
      slope.value += weight * near;
      slope.allowance +=
          std::abs(weight) * (std::abs(far - near) + error(ahead[i]) + error(back[i]));
    }
    return slope;
  }

 private:
  /// The forward's own bound, and the rounding of the moved input and of a selected message.
  static Wide error(const Expectation& e) {
    const Wide underflow = FloatFormat::of(DType::float64).smallest_subnormal;
    return e.is_surely_finite() ? e.bound + 2 * kRoundoff * std::abs(e.value) + underflow
                                : HUGE_VALL;
  }

  Case moved(const Direction& direction, int multiple) const {
    Case c = point_;
    Tensor& values = c.inputs.at(direction.input);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      if (direction.step[i] != 0) values.set(i, values.get(i) + multiple * direction.step[i]);
    }
    return c;
  }

  std::vector<Expectation> forward(const Direction& direction, int multiple) const {
    Expected expected = derivative_.forward->expect(moved(direction, multiple),
                                                    Arithmetic::contract(DType::float64));
    return std::move(expected.at(derivative_.output).elements);
  }

  const Derivative& derivative_;
  const Case& point_;
  const std::vector<std::int64_t>& weighed_;
};

Finding disagreement(const Direction& direction, const Shape& shape, std::string_view culprit,
                     Wide got, const Slope& slope) {
  // Along one coordinate, the slope over the step is that element of the gradient.
  const Wide unit = direction.coordinate ? direction.step[*direction.coordinate] : kStep;
  return {kFiniteDifferencesCheck,
          fmt::format("{} is not the slope of the forward{}", culprit,
                      direction.coordinate ? "" : ", along a random direction"),
          reports::WrongElement{direction.gradient,
                                direction.coordinate ? unravel(*direction.coordinate, shape)
                                                     : std::vector<std::int64_t>(),
                                fmt::format("{:.9g}", got / unit),
                                fmt::format("{:.9g}", slope.value / unit),
                                fmt::format("{:.3g}", slope.allowance / unit)}};
}

void compare(const Direction& direction, Slope slope, const Correspondence& lined_up,
             const Trial& trial, ProbeResult& result) {
  const Tensor& got = trial.outputs.at(direction.gradient);
  const Tensor& input = lined_up.point.input(direction.input);
  const auto& expected = trial.expected.at(direction.gradient).elements;
  Wide kernel = 0;
  Wide reference = 0;
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const Wide step = direction.step[i];
    const std::int64_t at = derivative_at(lined_up, direction.input, i);
    if (step == 0 || at == Correspondence::kNowhere) continue;
    kernel += step * got.get(at);
    reference += step * expected[at].value;
    // The second part: a moved input is itself rounded to float64.
    slope.allowance += std::abs(step) * stored_bound(expected[at], got.dtype()) +
                       2 * kRoundoff * std::abs((input.get(i) + step) * expected[at].value);
  }
  if (!std::isfinite(slope.allowance)) return;
  result.applied = true;
  if (!(std::abs(reference - slope.value) <= slope.allowance)) {
    result.finding =
        disagreement(direction, input.shape(), "the reference's gradient", reference, slope);
  } else if (!(std::abs(kernel - slope.value) <= slope.allowance)) {
    result.finding = disagreement(direction, input.shape(), "the gradient", kernel, slope);
  }
}

/// A user's case may bring others, such as a whole graph's degrees for one part of it. Its gradient
/// is then not the slope of this forward.
bool has_own_saved_values(const Operator& op, const Case& c) {
  Case recomputed = c;
  recompute_saved(op, recomputed);
  return std::ranges::all_of(
      recomputed.inputs, [&](const auto& input) { return input.second == c.input(input.first); });
}

}  // namespace

ProbeResult check_finite_differences(const Derivative& derivative, const ProbeContext& context) {
  const Case& c = context.first.c;
  if (is_integer(c.dtype) || !has_own_saved_values(context.op, c)) return {};
  const Correspondence lined_up = line_up(derivative, c);
  const std::vector<Direction> directions = draw_directions(derivative, c, lined_up);
  const Differences differences(derivative, lined_up);

  // A kink has no slope. It is left out by giving it no cotangent, which needs another run.
  ProbeResult result;
  const std::vector<bool> kinks = differences.find_kinks(c, directions);
  result.kinks_left_out = std::ranges::count(kinks, true);
  std::optional<Trial> masked;
  if (result.kinks_left_out > 0) {
    Case variant = c;
    for (std::int64_t i = 0; i < std::ssize(kinks); ++i) {
      if (kinks[i]) variant.inputs.at(derivative.cotangent).set(i, 0);
    }
    masked = context.run(context.op, std::move(variant), result);
    if (!masked) return result;
  }

  const Trial& trial = masked ? *masked : context.first;
  for (const Direction& direction : directions) {
    compare(direction, differences.slope(direction, trial.c.input(derivative.cotangent)), lined_up,
            trial, result);
    if (result.finding) break;
  }
  return result;
}

}  // namespace backcheck::harness
