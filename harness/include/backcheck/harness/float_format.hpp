#pragma once

#include <limits>
#include <string>

#include <backcheck/core/dtype.hpp>

namespace backcheck::harness {

/// Holds every value of every type exactly, and judges float64.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64, "float64 needs a wider reference");

struct FloatFormat {
  int precision;     ///< bits, the leading one included
  int min_exponent;  ///< of the smallest normal number
  int max_exponent;
  Wide unit_roundoff;
  Wide smallest_subnormal;
  Wide smallest_normal;
  Wide largest;

  /// For a floating-point type.
  static const FloatFormat& of(DType dtype);
  static const FloatFormat& float8_e4m3fn();
  static const FloatFormat& float8_e5m2();

  /// To nearest, ties to even, for a format of at most 16 bits.
  Wide round(Wide value) const;
};

/// To nearest, ties to even, in one step. Integer types wrap.
Wide round_to(DType dtype, Wide value);

/// The shortest text that reads back as this value of this type.
std::string to_text(DType dtype, Wide value);

}  // namespace backcheck::harness
