#include <backcheck/harness/bounded.hpp>

namespace backcheck::harness {

template <std::floating_point Real>
Bounded<Real> Propagation<Real>::constant(double value) const {
  if (!std::isfinite(value)) return Value(value);
  return Value::loose(value, std::abs(round_to(narrowest(), value) - value));
}

template <std::floating_point Real>
Expectation Propagation<Real>::expectation(const Value& value) const {
  // A NaN among the operands makes the result NaN, whatever the others are.
  if (!value.is_wild || value.traced.has(TermFacts::kNanInput)) {
    return expectation_of(value.traced, arithmetic_);
  }
  return {1, HUGE_VALL,
          Expectation::kFinite | Expectation::kPlusInfinity | Expectation::kMinusInfinity |
              Expectation::kNan};
}

template <std::floating_point Real>
Wide Propagation<Real>::reach_of(const Expectation& argument) const {
  return argument.bound + kArgumentError * format().unit_roundoff * std::abs(argument.value);
}

template <std::floating_point Real>
Bounded<Real> Propagation<Real>::applied(const std::function<Wide(Wide)>& function,
                                         const Value& argument) const {
  const Expectation x = expectation(argument);
  if (!x.is_surely_finite()) return Value::wild();
  const Wide y = function(x.value);
  const Wide below = std::abs(function(x.value - reach_of(x)) - y);
  const Wide above = std::abs(function(x.value + reach_of(x)) - y);
  if (!(std::abs(y) + below + above < format().largest)) return Value::wild();
  const Wide underflow = std::abs(y) < format().smallest_normal ? format().smallest_normal : 0;
  return Value::loose(y, std::max(below, above) +
                             kFunctionError * format().unit_roundoff * std::abs(y) + underflow);
}

template <std::floating_point Real>
Bounded<Real> Propagation<Real>::difference(const Value& a, const Value& b) const {
  const Wide gap = Wide{a.traced.value} - b.traced.value;
  if (!std::isfinite(gap)) return Value(static_cast<double>(gap));
  const Wide slack = Wide{a.traced.slack} + b.traced.slack;
  return Value::loose(gap, slack + format().unit_roundoff * std::abs(gap));
}

template <std::floating_point Real>
Bounded<Real> Propagation<Real>::reciprocal(const Value& argument) const {
  const Expectation x = expectation(argument);
  if (reach_of(x) >= std::abs(x.value)) return Value::wild();
  return applied([](Wide divisor) { return 1 / divisor; }, argument);
}

template <std::floating_point Real>
Bounded<Real> Propagation<Real>::inverse(const Value& divisor) const {
  if (divisor.traced.slack != 0) return reciprocal(divisor);
  return Value(Traced<Real>(1.0) / divisor.traced, divisor.is_wild);
}

template class Propagation<double>;
template class Propagation<Wide>;

}  // namespace backcheck::harness
