// Error propagation through formulas that are more than sums of products. A function that is not
// linear starts a new operand, which carries what its argument's bound can do to it.
#pragma once

#include <functional>

#include <backcheck/harness/expectation.hpp>

namespace backcheck::harness {

template <std::floating_point Real>
struct Bounded {
  Traced<Real> traced;
  bool is_wild = false;  ///< it may have left a function's domain or the range

  Bounded() = default;
  /// A count, or an input.
  explicit Bounded(std::integral auto count) : traced(count) {}
  explicit Bounded(double input) : traced(input) {}
  explicit Bounded(const Traced<Real>& of, bool wild = false) : traced(of), is_wild(wild) {}

  static Bounded wild() { return Bounded(Traced<Real>(1.0), true); }

  /// An operand that an implementation may hold up to `slack` away from `value`.
  static Bounded loose(Wide value, Wide slack) {
    // A magnitude of 0 would make it exact.
    const Wide size = std::max(std::abs(value), slack);
    Bounded result(static_cast<double>(std::copysign(size, value)));
    result.traced.value = static_cast<Real>(value);
    result.traced.slack = static_cast<Real>(slack);
    result.traced.reach = std::max(result.traced.reach, static_cast<Real>(std::abs(value) + slack));
    if (slack >= std::abs(value)) result.traced.facts |= TermFacts::kZero;
    return result;
  }

  friend Bounded operator+(const Bounded& a, const Bounded& b) {
    return Bounded(a.traced + b.traced, a.is_wild || b.is_wild);
  }
  friend Bounded operator-(const Bounded& a) { return Bounded(-a.traced, a.is_wild); }
  friend Bounded operator-(const Bounded& a, const Bounded& b) { return a + -b; }

  friend Bounded operator*(const Bounded& a, const Bounded& b) {
    Bounded result(a.traced * b.traced, a.is_wild || b.is_wild);
    // By magnitudes, since a kernel may work the loose factor out anew for each term of the other.
    if (a.traced.slack != 0 || b.traced.slack != 0) {
      result.traced.slack = a.traced.slack * (b.traced.magnitude + b.traced.slack) +
                            b.traced.slack * a.traced.magnitude;
    }
    return result;
  }
};

/// What depends on the arithmetic that an implementation declares.
template <std::floating_point Real>
class Propagation {
 public:
  using Value = Bounded<Real>;

  /// In unit roundoffs. CUDA's single-precision functions are within two units in the last place,
  /// and its fast ones also round their argument twice.
  static constexpr Wide kFunctionError = 4;
  static constexpr Wide kArgumentError = 2;

  explicit Propagation(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  /// Of the narrowest type that a value passes through.
  const FloatFormat& format() const { return FloatFormat::of(narrowest()); }

  /// A number that an implementation rounds to its own type.
  Value constant(double value) const;
  /// Anything passes for a wild value, and the element counts as weakly judged.
  Expectation expectation(const Value& value) const;
  /// For a function that is monotonic over the argument's bound, or nearly flat.
  Value applied(const std::function<Wide(Wide)>& function, const Value& argument) const;
  /// Of two operands, as a new one.
  Value difference(const Value& a, const Value& b) const;
  Value reciprocal(const Value& argument) const;
  /// The same, but exact where the divisor allows it.
  Value inverse(const Value& divisor) const;

 private:
  DType narrowest() const { return arithmetic_.intermediates.value_or(arithmetic_.accumulator); }
  Wide reach_of(const Expectation& argument) const;

  Arithmetic arithmetic_;
};

}  // namespace backcheck::harness
