// A scalar that follows a formula and learns what its error bound needs. Run a reference over it,
// and each result knows its terms: how many, how large, how finely spaced, and of which classes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

namespace backcheck::harness {

/// What is known of the terms of a sum of products.
struct TermFacts {
  enum : std::uint16_t {
    kPositive = 1 << 0,  ///< a finite term of that sign
    kNegative = 1 << 1,
    kZero = 1 << 2,
    kPlusInfinity = 1 << 3,
    kMinusInfinity = 1 << 4,
    kNanInput = 1 << 5,
    /// An infinity met a factor that is not positive and finite, so pulling it out can matter.
    kSharedInfinity = 1 << 6,
    /// A divisor other than a whole number up to 2^31: a product of such can leave any range.
    kWildDivisor = 1 << 7,
    kInexactDivisor = 1 << 8,  ///< not a power of two
    kZeroTimesInfinity = 1 << 9,
    kOverflowedFactor = 1 << 10,  ///< a factor was stored in a type that may not hold it
    kWiderThanTf32 = 1 << 11,     ///< an input has bits that TF32 drops
    kCount = 1 << 12,           ///< made from an integer, which no declaration lets a kernel round
    kOperandDivisor = 1 << 13,  ///< a divisor above 1 that is not a count
  };

  static constexpr int kTf32Precision = 11;
  static constexpr unsigned kClasses =
      kPositive | kNegative | kZero | kPlusInfinity | kMinusInfinity;

  static constexpr std::uint16_t mirrored(unsigned facts) {
    constexpr unsigned kUp = kPositive | kPlusInfinity;
    constexpr unsigned kDown = kNegative | kMinusInfinity;
    return (facts & ~(kUp | kDown)) | (facts & kUp) << 1 | (facts & kDown) >> 1;
  }

  /// The classes that a's terms take when b's scale them.
  static constexpr std::uint16_t scaled(unsigned a, unsigned b) {
    constexpr unsigned kFinite = kPositive | kNegative;
    constexpr unsigned kInfinite = kPlusInfinity | kMinusInfinity;
    unsigned facts = a & kZero;
    if ((b & kPositive) != 0) facts |= a & kFinite;
    if ((b & kNegative) != 0) facts |= mirrored(a & kFinite);
    if ((b & (kPositive | kPlusInfinity)) != 0) facts |= a & kInfinite;
    if ((b & (kNegative | kMinusInfinity)) != 0) facts |= mirrored(a & kInfinite);
    if ((a & kInfinite) == 0) return facts;
    if ((b & (kNegative | kZero | kInfinite)) != 0) facts |= kSharedInfinity;
    if ((b & kZero) != 0) facts |= kZeroTimesInfinity;
    return facts;
  }
};

/// By the classes of the two factors. A table, since matrix products spend their time here.
inline constexpr auto kProductFacts = [] {
  std::array<std::array<std::uint16_t, TermFacts::kClasses + 1>, TermFacts::kClasses + 1> table{};
  for (unsigned a = 0; a < table.size(); ++a) {
    for (unsigned b = 0; b < table.size(); ++b) {
      table[a][b] = TermFacts::scaled(a, b) | TermFacts::scaled(b, a);
    }
  }
  return table;
}();

/// Sums, products, and quotients by an input or a count. Real is wider than the arithmetic under
/// test in both precision and range.
template <std::floating_point Real>
struct Traced : TermFacts {
  static constexpr int kNoBits = std::numeric_limits<int>::max() / 8;

  Real value = 0;
  Real magnitude = 0;  ///< S: the sum of the finite terms' magnitudes
  /// The sum over terms of the largest product of some of their factors: no grouping gets past it.
  Real reach = 0;
  /// The smallest product of some of a term's non-zero factors.
  Real least = 1;
  /// The error from factors that were stored in a narrower type on the way; see `stored_as`.
  Real slack = 0;
  double terms = 0;             ///< n
  int last_bit = kNoBits;       ///< every term is a multiple of 2^last_bit
  std::uint16_t roundings = 0;  ///< c: the most in one term
  std::uint16_t facts = 0;

  /// A sum of no terms.
  Traced() = default;
  explicit Traced(std::integral auto count) {
    if (count == 0) return;
    *this = Traced(static_cast<double>(count));
    facts |= kCount;
  }

  /// An input.
  explicit Traced(double input) : value(input), reach(1), terms(1), facts(class_of(input)) {
    if (input == 0 || !std::isfinite(input)) return;
    magnitude = std::abs(value);
    reach = std::max<Real>(1, magnitude);
    least = std::min<Real>(1, magnitude);
    const auto bits = std::bit_cast<std::uint64_t>(input);
    const int biased_exponent = static_cast<int>(bits >> 52 & 0x7ff);
    const int unused_bits = std::countr_zero(bits | 1ULL << 52);
    last_bit = std::max(biased_exponent, 1) - 1075 + unused_bits;
    if (53 - unused_bits > kTf32Precision) facts |= kWiderThanTf32;
  }

  /// As tensor cores take an operand: if it is subnormal, it counts as the smallest normal number.
  void raise_to(Real smallest_normal) {
    if (magnitude != 0) magnitude = std::max(magnitude, smallest_normal);
  }

  bool has(unsigned any) const { return (facts & any) != 0; }

  friend Traced operator+(Traced a, const Traced& b) {
    a.value += b.value;
    a.magnitude += b.magnitude;
    a.reach += b.reach;
    a.least = std::min(a.least, b.least);
    a.slack += b.slack;
    a.terms += b.terms;
    a.last_bit = std::min(a.last_bit, b.last_bit);
    a.roundings = std::max(a.roundings, b.roundings);
    a.facts |= b.facts;
    return a;
  }

  friend Traced operator-(Traced a) {
    a.value = -a.value;
    a.facts = mirrored(a.facts);
    return a;
  }

  friend Traced operator-(const Traced& a, const Traced& b) { return a + -b; }

  friend Traced operator*(Traced a, const Traced& b) {
    if (a.slack != 0 || b.slack != 0) {
      a.slack = a.slack * (std::abs(b.value) + b.slack) + b.slack * std::abs(a.value);
    }
    a.value *= b.value;
    a.magnitude *= b.magnitude;
    a.reach *= b.reach;
    a.least *= b.least;
    a.terms *= b.terms;
    a.last_bit = std::min(a.last_bit + b.last_bit, kNoBits);
    a.roundings += b.roundings + 1;
    a.facts =
        kProductFacts[a.facts & kClasses][b.facts & kClasses] | ((a.facts | b.facts) & ~kClasses);
    return a;
  }

  /// Counts two roundings, so that multiplying by the reciprocal passes as well.
  friend Traced operator/(const Traced& a, const Traced& divisor) {
    Traced reciprocal(1 / static_cast<double>(divisor.value));
    const Real size = divisor.magnitude;
    if (size != 0) {
      reciprocal.magnitude = 1 / size;
      reciprocal.reach = std::max<Real>(1, 1 / size);
      reciprocal.least = std::min<Real>(1, 1 / size);
      reciprocal.last_bit = -divisor.last_bit;
      reciprocal.facts = divisor.facts;
      if (std::ilogb(size) != divisor.last_bit) reciprocal.facts |= kInexactDivisor;
    }
    const bool is_whole = divisor.value >= 1 && divisor.value <= 0x1p31 && divisor.last_bit >= 0;
    if (!is_whole) reciprocal.facts |= kWildDivisor;
    if (size > 1 && !divisor.has(kCount)) reciprocal.facts |= kOperandDivisor;
    reciprocal.roundings = 1;
    Traced quotient = a * reciprocal;
    quotient.value = a.value / divisor.value;
    return quotient;
  }

 private:
  static std::uint16_t class_of(double input) {
    if (std::isnan(input)) return kNanInput;
    if (std::isinf(input)) return input > 0 ? kPlusInfinity : kMinusInfinity;
    if (input == 0) return kZero;
    return input > 0 ? kPositive : kNegative;
  }
};

}  // namespace backcheck::harness
