#include <algorithm>
#include <cmath>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

/// Holds what all of one tensor's values share.
class ValueSource {
 public:
  ValueSource(Draw& draw, DType dtype, ValueClass values, ValueRole role)
      : draw_(draw),
        dtype_(dtype),
        values_(values),
        role_(role),
        is_hard_(role.leads || draw.percent(35)),
        is_large_(draw.percent(65)),
        special_period_(draw.one_of<std::int64_t>({2, 3, 12, 60})),
        zero_percent_(draw.percent(8) ? 70 : 8),
        few_{draw.normal(), draw.normal(), draw.percent(50) ? 0.0 : 1.0, -0.0} {
    if (draw.percent(30)) few_ = {-1, -2, -1, -3};
    if (draw.percent(15)) few_ = {-1, -0.0, -2, -0.0};
    if (is_integer(dtype) || !role.leads || !draw.percent(25)) return;
    // Neighbours, which a comparison with a tolerance takes for ties.
    const auto next = static_cast<double>(1 + 2 * FloatFormat::of(dtype).unit_roundoff);
    few_ = {few_[0], few_[0] * next, few_[0], few_[0] / next};
  }

  Wide next() { return is_integer(dtype_) ? next_integer() : next_float(); }

 private:
  int exponent(int low, int high) { return low + static_cast<int>(draw_.below(high - low + 1)); }
  Wide power_of_two(int low, int high) { return std::ldexp(1.0L, exponent(low, high)); }
  Wide scaled(int low, int high) {
    const double sign = draw_.sign();
    const double mantissa = 1 + draw_.uniform();
    return sign * mantissa * power_of_two(low, high);
  }

  Wide small_integer() {
    const double sign = values_ == ValueClass::like_terms ? 1 : draw_.sign();
    if (role_.divides) return sign * power_of_two(-1, 1);
    if (values_ != ValueClass::like_terms && draw_.below(100) < zero_percent_) return 0;
    return sign * static_cast<double>(1 + draw_.below(3));
  }

  Wide full_mantissa(int precision) {
    const double sign = draw_.sign();
    if (!role_.leads) return sign * power_of_two(-2, 2);
    const std::uint64_t odd = draw_.bits() >> (64 - precision) | 1ULL << (precision - 1) | 1;
    return sign * std::ldexp(static_cast<Wide>(odd), exponent(-2, 2) - precision + 1);
  }

  Wide special() {
    if (!is_hard_ || draw_.below(special_period_) != 0) return small_integer();
    const std::array<Wide, 7> specials{
        HUGE_VALL, HUGE_VALL, HUGE_VALL, NAN, 0, 0, FloatFormat::of(dtype_).largest};
    const double sign = draw_.sign();
    return std::copysign(specials.at(draw_.below(specials.size())), sign);
  }

  Wide next_float() {
    const FloatFormat& format = FloatFormat::of(dtype_);
    const int top = format.max_exponent;
    switch (values_) {
      case ValueClass::small_integers:
      case ValueClass::like_terms: return small_integer();
      case ValueClass::full_mantissa: return full_mantissa(format.precision);
      case ValueClass::normal: break;
      case ValueClass::wide_range: return is_hard_ ? scaled(-top / 2, top / 2) : scaled(-6, 6);
      case ValueClass::cancelling: {
        const double sign = draw_.sign();
        if (!role_.leads) return sign;
        return sign * (std::ldexp(1.0, std::min(format.precision - 4, top - 3)) + draw_.normal());
      }
      case ValueClass::ties: return few_.at(draw_.below(4));
      case ValueClass::subnormal:
        if (is_hard_)
          return scaled(format.min_exponent - format.precision + 1, format.min_exponent + 1);
        // A large partner brings what became of a subnormal back into sight.
        if (is_large_) return scaled(top / 2 - 7, top / 2 + 7);
        break;
      case ValueClass::overflowing:
        if (!is_hard_) break;
        // One in five is cut to the largest number, which kernels use as a start value.
        return std::clamp(scaled(top - 3, top + 1), -format.largest, format.largest);
      case ValueClass::special: return special();
    }
    return draw_.normal();
  }

  Wide next_integer() {
    const int bits = 8 * static_cast<int>(size_of(dtype_));
    const auto any = static_cast<std::int64_t>(draw_.bits());
    if (values_ == ValueClass::ties) return std::rint(3 * few_.at(draw_.below(4)));
    if (values_ == ValueClass::normal) return std::rint(1000 * draw_.normal());
    if (values_ == ValueClass::wide_range)
      return static_cast<Wide>(any >> (64 - exponent(2, bits)));
    if (values_ == ValueClass::overflowing && is_hard_) {
      const Wide limit = std::ldexp(1.0L, bits - 1);
      const auto inward = static_cast<Wide>(draw_.below(3));
      return any < 0 ? inward - limit : limit - 1 - inward;
    }
    return small_integer();
  }

  Draw& draw_;
  DType dtype_;
  ValueClass values_;
  ValueRole role_;
  bool is_hard_;
  bool is_large_;
  std::int64_t special_period_;
  std::int64_t zero_percent_;
  std::array<double, 4> few_;
};

}  // namespace

ValueClass draw_value_class(Draw& draw, DType dtype) {
  using enum ValueClass;
  if (is_integer(dtype)) {
    return draw.one_of<ValueClass>(
        {small_integers, like_terms, normal, wide_range, ties, overflowing});
  }
  return draw.weighted<ValueClass>({{20, small_integers},
                                    {8, like_terms},
                                    {10, full_mantissa},
                                    {16, normal},
                                    {7, wide_range},
                                    {5, cancelling},
                                    {9, ties},
                                    {7, subnormal},
                                    {4, overflowing},
                                    {14, special}});
}

Tensor draw_values(Draw& draw, const TensorSpec& spec, ValueClass values, ValueRole role) {
  ValueSource source(draw, spec.dtype, values, role);
  Tensor tensor(spec.dtype, spec.shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, source.next());
  return tensor;
}

}  // namespace backcheck::harness
