#include <backcheck/harness/expectation.hpp>

namespace backcheck::harness {
namespace {

/// Tensor cores align a block of products on the largest exponent, chop them, and round the sum
/// toward zero, which costs up to 2^-22 a term.
constexpr int kTensorCorePrecision = 22;
constexpr Wide kTensorCoreRoundoff = 1.0L / (1 << kTensorCorePrecision);
/// Chopping costs twice what rounding would.
constexpr Wide kTf32Roundoff = 2.0L / (1 << TermFacts::kTf32Precision);

/// (1 + u)^k - 1, or a shade above it. It stops at a factor that takes any term past any range.
Wide growth(Wide k, Wide u) {
  constexpr Wide kMostExponent = 4000;
  const Wide first_order = k * u;
  if (first_order < 0x1p-10L) return first_order * (1 + first_order);
  return std::expm1(std::min(k * std::log1p(u), kMostExponent));
}

/// Sums in float64 of narrower values still have products and scalars in the contract's float32.
Arithmetic as_judged(Arithmetic arithmetic, bool values_are_float64) {
  if (!values_are_float64 && arithmetic.accumulator == DType::float64) {
    arithmetic.intermediates = arithmetic.intermediates.value_or(DType::float32);
  }
  return arithmetic;
}

/// The narrowest type that a term passes through sets the range.
const FloatFormat& narrowest_range(const Arithmetic& arithmetic) {
  const FloatFormat& accumulator = FloatFormat::of(arithmetic.accumulator);
  const FloatFormat& other =
      FloatFormat::of(arithmetic.intermediates.value_or(arithmetic.accumulator));
  return other.largest < accumulator.largest ? other : accumulator;
}

/// TF32 keeps so little of a subnormal that it is as good as flushed.
bool flushes(const Arithmetic& arithmetic) {
  return arithmetic.flushes_subnormals || arithmetic.tf32;
}

Wide underflow_step(const Arithmetic& arithmetic) {
  const FloatFormat& format = narrowest_range(arithmetic);
  return flushes(arithmetic) ? format.smallest_normal : format.smallest_subnormal;
}

int precision_of(const Arithmetic& arithmetic) {
  int bits = FloatFormat::of(arithmetic.accumulator).precision;
  if (arithmetic.tensor_cores) bits = std::min(bits, kTensorCorePrecision);
  if (!arithmetic.intermediates) return bits;
  return std::min(bits, FloatFormat::of(*arithmetic.intermediates).precision);
}

/// An accumulator no wider than the intermediates is narrower than the contract's, so operands
/// and scalars are rounded on their way into it.
bool narrows_operands(const Arithmetic& arithmetic) {
  return arithmetic.intermediates &&
         size_of(arithmetic.accumulator) <= size_of(*arithmetic.intermediates);
}

Wide sum_roundoff(const Arithmetic& arithmetic) {
  const Wide u = FloatFormat::of(arithmetic.accumulator).unit_roundoff;
  return arithmetic.tensor_cores ? std::max(u, kTensorCoreRoundoff) : u;
}

Wide compounded(Wide error, Wide more) { return error + more + error * more; }

/// What declarations add to a term of c products, which has c + 1 operands.
Wide term_error(const Arithmetic& arithmetic, Wide roundings, bool is_chopped) {
  Wide error = 0;
  const auto add = [&](Wide u) { error = compounded(error, growth(roundings + 1, u)); };
  if (is_chopped) add(kTf32Roundoff);
  if (narrows_operands(arithmetic)) add(FloatFormat::of(arithmetic.accumulator).unit_roundoff);
  // Each of the c products, and the sum.
  if (arithmetic.intermediates && arithmetic.intermediates != arithmetic.accumulator) {
    add(FloatFormat::of(*arithmetic.intermediates).unit_roundoff);
  }
  return error;
}

template <class Real>
class Analysis : TermFacts {
 public:
  Analysis(const Traced<Real>& traced, const Arithmetic& arithmetic)
      : t_(traced),
        arithmetic_(as_judged(arithmetic, !std::same_as<Real, double>)),
        format_(narrowest_range(arithmetic_)),
        flushes_(flushes(arithmetic)),
        steps_(traced.terms + traced.roundings),
        exact_(is_exact()),
        relative_error_(exact_ ? 0 : relative_error()) {}

  Expectation result() const {
    Expectation expectation = in_the_accumulator();
    if (t_.has(kOverflowedFactor) && !t_.has(kNanInput)) {
      expectation.classes |=
          Expectation::kPlusInfinity | Expectation::kMinusInfinity | Expectation::kNan;
    }
    return expectation;
  }

 private:
  Expectation in_the_accumulator() const {
    if (std::isnan(t_.value)) return {t_.value, 0, classes_of_nan()};
    if (std::isinf(t_.value)) return {t_.value, 0, classes_of_infinity()};
    return {t_.value, exact_ ? 0 : bound(), classes_of_finite()};
  }

  bool is_chopped() const { return arithmetic_.tf32 && t_.has(kWiderThanTf32); }

  /// Whether a factor can become 0 or infinite, and then meet another.
  bool multiplies_rounded_factors() const {
    return t_.roundings > (narrows_operands(arithmetic_) ? 0 : 1);
  }

  Wide relative_error() const {
    return compounded(growth(steps_, sum_roundoff(arithmetic_)),
                      term_error(arithmetic_, t_.roundings, is_chopped()));
  }

  bool may_underflow() const { return t_.least < format_.smallest_normal; }

  bool may_overflow() const {
    // A divisor that has lost most of its bits to underflow is as wild as an overflow.
    return t_.reach * (1 + relative_error_) > format_.largest ||
           (t_.has(kWildDivisor) && t_.reach * underflow_step(arithmetic_) > 0.25L);
  }

  /// Whether a divisor, or a product of divisors, can be infinite.
  bool divisors_may_overflow() const {
    // Whole numbers up to 2^31, even three multiplied, leave only float16's range.
    constexpr Wide kLargestWholeProduct = 0x1p93L;
    const bool can_leave_range =
        t_.has(kWildDivisor) || (t_.has(kOperandDivisor) && format_.largest < kLargestWholeProduct);
    return can_leave_range && t_.least * format_.largest < 1 + relative_error_;
  }

  /// Whether every partial product and partial sum, in any order, is representable.
  bool is_exact() const {
    if (t_.magnitude == 0) return true;
    if (t_.slack != 0 || t_.has(kInexactDivisor) || is_chopped() ||
        (may_underflow() && (t_.roundings > 0 || flushes_)))
      return false;
    const int finest = format_.min_exponent - (flushes_ ? 0 : format_.precision - 1);
    return t_.last_bit >= finest && std::isfinite(t_.magnitude) &&
           std::ilogb(t_.magnitude) < t_.last_bit + precision_of(arithmetic_);
  }

  Wide bound() const {
    const Wide own_error = growth(steps_, std::numeric_limits<Real>::epsilon() / 2);
    Wide bound = (relative_error_ + own_error) * t_.magnitude + (1 + relative_error_) * t_.slack;
    // Sums of subnormals are exact unless flushed; products are not.
    if (t_.roundings > 0 || flushes_ || arithmetic_.intermediates) {
      const Wide scale = t_.reach * (t_.has(kWildDivisor) ? 1 + t_.magnitude : 1);
      bound += underflow_step(arithmetic_) * (t_.roundings + 2) * scale * (1 + relative_error_);
    }
    // An infinite divisor takes its term to 0.
    if (divisors_may_overflow()) bound += t_.magnitude;
    return bound;
  }

  std::uint8_t classes_of_finite() const {
    unsigned classes = Expectation::kFinite;
    if (!may_overflow()) return classes;
    if (t_.has(kPositive)) classes |= Expectation::kPlusInfinity;
    if (t_.has(kNegative)) classes |= Expectation::kMinusInfinity;
    const bool meets_opposite = t_.has(kPositive) && t_.has(kNegative);
    const bool meets_zero =
        (t_.roundings > 0 && t_.has(kZero)) || (multiplies_rounded_factors() && may_underflow());
    if (meets_opposite || meets_zero || t_.has(kWildDivisor)) classes |= Expectation::kNan;
    return classes;
  }

  std::uint8_t classes_of_infinity() const {
    // The reference pulled out an infinite factor, and term by term the sum is NaN.
    if (t_.has(kZeroTimesInfinity) || (t_.has(kPlusInfinity) && t_.has(kMinusInfinity))) {
      return classes_of_nan();
    }
    const bool plus = t_.value > 0;
    const bool meets_overflow =
        may_overflow() && (t_.has(plus ? kNegative : kPositive) || t_.roundings > 0);
    const bool meets_underflow = may_underflow() && (multiplies_rounded_factors() || flushes_);
    return (plus ? Expectation::kPlusInfinity : Expectation::kMinusInfinity) |
           (meets_overflow || meets_underflow ? Expectation::kNan : 0);
  }

  std::uint8_t classes_of_nan() const {
    unsigned classes = Expectation::kNan;
    if (t_.has(kNanInput) || !t_.has(kSharedInfinity)) return classes;
    if (t_.has(kPlusInfinity)) classes |= Expectation::kPlusInfinity;
    if (t_.has(kMinusInfinity)) classes |= Expectation::kMinusInfinity;
    return classes;
  }

  const Traced<Real>& t_;
  Arithmetic arithmetic_;
  const FloatFormat& format_;
  bool flushes_;
  Wide steps_;
  bool exact_;
  Wide relative_error_;
};

}  // namespace

Arithmetic Arithmetic::contract(DType dtype) {
  return {size_of(dtype) == 2 ? DType::float32 : dtype};
}

Arithmetic Arithmetic::with_tensor_cores(DType dtype) {
  Arithmetic arithmetic = contract(dtype);
  arithmetic.tensor_cores = size_of(dtype) == 2;
  return arithmetic;
}

ErrorModel error_model(const Arithmetic& arithmetic, DType dtype, int roundings, bool is_chopped) {
  const Arithmetic judged = as_judged(arithmetic, dtype == DType::float64);
  return {precision_of(judged), sum_roundoff(judged), term_error(judged, roundings, is_chopped),
          narrowest_range(judged), underflow_step(judged)};
}

std::uint8_t Expectation::class_of(Wide value) {
  if (std::isnan(value)) return kNan;
  if (std::isfinite(value)) return kFinite;
  return value > 0 ? kPlusInfinity : kMinusInfinity;
}

ExpectedTensor ExpectedTensor::copy_of(Tensor tensor) {
  std::vector<Expectation> elements(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    Expectation& element = elements[i];
    element.value = tensor.get(i);
    element.classes = Expectation::class_of(element.value);
    element.is_copy = true;
  }
  const TensorSpec spec = tensor.spec();
  return {spec, std::move(elements), std::move(tensor)};
}

std::string describe(const Arithmetic& arithmetic) {
  return "sums in " + std::string(name_of(arithmetic.accumulator)) +
         (arithmetic.tensor_cores ? " on tensor cores" : "") +
         (arithmetic.tf32 ? ", operands in TF32" : "") +
         (arithmetic.intermediates
              ? ", intermediates in " + std::string(name_of(*arithmetic.intermediates))
              : "") +
         (arithmetic.flushes_subnormals ? ", flushes subnormals" : "");
}

template <std::floating_point Real>
Expectation expectation_of(const Traced<Real>& traced, const Arithmetic& arithmetic) {
  return Analysis<Real>(traced, arithmetic).result();
}

Traced<double> stored_as(Traced<double> traced, DType dtype, const Arithmetic& arithmetic) {
  const FloatFormat& format = FloatFormat::of(dtype);
  const Expectation e = expectation_of(traced, arithmetic);
  if (!std::isfinite(e.value) || traced.magnitude == 0) return traced;
  const Wide most = std::abs(e.value) + e.bound;
  const bool may_overflow = !e.is_surely_finite() || most > format.largest;
  if (may_overflow) traced.facts |= TermFacts::kOverflowedFactor;
  if (std::abs(e.value) - e.bound < format.smallest_subnormal) traced.facts |= TermFacts::kZero;
  traced.slack += static_cast<double>(
      e.bound == 0 && !may_overflow
          ? std::abs(round_to(dtype, e.value) - e.value)
          : std::max(format.unit_roundoff * most, format.smallest_subnormal / 2));
  if (arithmetic.tensor_cores) traced.raise_to(static_cast<double>(format.smallest_normal));
  return traced;
}

Traced<double> chopped_to_tf32(Traced<double> traced, const Arithmetic& arithmetic) {
  const Expectation e = expectation_of(traced, arithmetic);
  const bool is_kept = e.bound == 0 && !Traced<double>(traced.value).has(TermFacts::kWiderThanTf32);
  if (!std::isfinite(e.value) || is_kept) return traced;
  traced.slack += static_cast<double>(kTf32Roundoff * (std::abs(e.value) + e.bound));
  return traced;
}

template Expectation expectation_of(const Traced<double>&, const Arithmetic&);
template Expectation expectation_of(const Traced<Wide>&, const Arithmetic&);

}  // namespace backcheck::harness
