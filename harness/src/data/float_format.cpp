#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include <backcheck/harness/float_format.hpp>

namespace backcheck::harness {
namespace {

FloatFormat make_format(int precision, int max_exponent) {
  const int min_exponent = 1 - max_exponent;
  return {precision,
          min_exponent,
          max_exponent,
          std::ldexp(1.0L, -precision),
          std::ldexp(1.0L, min_exponent - precision + 1),
          std::ldexp(1.0L, min_exponent),
          std::ldexp(2 - std::ldexp(1.0L, 1 - precision), max_exponent)};
}

}  // namespace

Wide FloatFormat::round(Wide value) const {
  if (value == 0 || !std::isfinite(value)) return value;
  // Adding a number whose last bit is the result's rounds the others away. Every 16-bit value that
  // is generated or judged comes this way, so it calls no library.
  constexpr int kBias = 1023;
  const auto size = static_cast<double>(std::abs(value));
  const int exponent =
      std::clamp(static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - kBias, min_exponent,
                 max_exponent + 1);
  const std::uint64_t first_bit = exponent - precision + std::numeric_limits<Wide>::digits;
  const Wide shift = std::bit_cast<double>((first_bit + kBias) << 52);
  const Wide rounded = (std::abs(value) + shift) - shift;
  return std::copysign(rounded > largest ? HUGE_VALL : rounded, value);
}

const FloatFormat& FloatFormat::float8_e4m3fn() {
  // It has no infinities, and spends their exponent on numbers.
  static const FloatFormat format{4, -6, 8, 0x1p-4L, 0x1p-9L, 0x1p-6L, 448};
  return format;
}

const FloatFormat& FloatFormat::float8_e5m2() {
  static const FloatFormat format = make_format(3, 15);
  return format;
}

const FloatFormat& FloatFormat::of(DType dtype) {
  static const std::array formats{make_format(53, 1023), make_format(24, 127), make_format(11, 15),
                                  make_format(8, 127)};
  return formats.at(static_cast<std::size_t>(dtype));
}

Wide round_to(DType dtype, Wide value) {
  switch (dtype) {
    case DType::float64: return static_cast<double>(value);
    case DType::float32: return static_cast<float>(value);
    case DType::float16:
    case DType::bfloat16: return FloatFormat::of(dtype).round(value);
    case DType::int32:
    case DType::int64: break;
  }
  if (!std::isfinite(value)) return 0;
  const Wide span = dtype == DType::int32 ? 0x1p32L : 0x1p64L;
  const Wide whole = std::rint(value);
  if (whole >= -span / 2 && whole < span / 2) return whole;
  const Wide wrapped = std::remainder(whole, span);
  return wrapped == span / 2 ? -wrapped : wrapped;
}

std::string to_text(DType dtype, Wide value) {
  if (is_integer(dtype)) return std::to_string(static_cast<std::int64_t>(value));
  if (std::isnan(value)) return "nan";
  const Wide stored = round_to(dtype, value);
  if (dtype == DType::float64) return fmt::format("{}", static_cast<double>(stored));
  return fmt::format("{}", static_cast<float>(stored));
}

}  // namespace backcheck::harness
