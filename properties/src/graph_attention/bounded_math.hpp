// The reference's Math, over the scalar that derives bounds.
#pragma once

#include <backcheck/harness/bounded.hpp>

namespace backcheck::properties::graph_attention {

template <std::floating_point Real>
class BoundedMath {
  using Wide = harness::Wide;
  using Expectation = harness::Expectation;

 public:
  using Scalar = harness::Bounded<Real>;

  struct Peak {
    Scalar score;
    double rivals = 0;      ///< each may make an online softmax rescale
    bool is_clear = false;  ///< no rounding can make another edge the largest
  };

  explicit BoundedMath(const harness::Arithmetic& arithmetic) : rules_(arithmetic) {}

  Expectation expectation(const Scalar& x) const { return rules_.expectation(x); }
  Scalar lift(double stored) const { return Scalar(stored); }
  Scalar constant(double value) const { return rules_.constant(value); }

  /// It keeps its magnitude, and counts as one term of what follows.
  Scalar finished(Scalar sum) const {
    const Expectation e = expectation(sum);
    if (!e.is_surely_finite() || sum.traced.terms <= 1) return sum;
    sum.traced.slack = static_cast<Real>(e.bound);
    sum.traced.terms = 1;
    return sum;
  }

  Scalar reciprocal(const Scalar& total) const { return rules_.inverse(operand(total)); }

  Scalar leaky_relu(const Scalar& x, const Scalar& negative_slope) const {
    const Side side = side_of(x);
    if (side == Side::above) return x;
    if (side == Side::below) return x * negative_slope;
    // It is within its bound of 0, so both sides are too.
    return x * leaky_slope(x, negative_slope);
  }

  Scalar leaky_slope(const Scalar& x, const Scalar& negative_slope) const {
    const Side side = side_of(x);
    if (side != Side::either) return side == Side::above ? Scalar(1.0) : negative_slope;
    if (!expectation(x).is_surely_finite()) return Scalar::wild();
    const Wide slope = negative_slope.traced.value;
    Scalar either = Scalar::loose(x.traced.value > 0 ? 1 : slope,
                                  std::abs(1 - slope) + negative_slope.traced.slack);
    either.traced.facts |= negative_slope.traced.facts | harness::TermFacts::kPositive;
    return either;
  }

  Peak peak_of(const std::vector<Scalar>& scores) const {
    Expectation top{-HUGE_VALL};
    Wide highest = -HUGE_VALL;  // that any other score may be
    bool is_wild = false;
    for (const Scalar& score : scores) {
      Expectation e = expectation(score);
      if (e.classes == Expectation::kNan) return {Scalar(std::nan(""))};
      is_wild = is_wild || !is_of_one_class(e);
      if (e.value > top.value) std::swap(e, top);
      highest = std::max(highest, e.value + e.bound);
    }
    if (is_wild) return {Scalar::wild()};
    if (!std::isfinite(top.value)) return {Scalar(static_cast<double>(top.value))};
    return {Scalar::loose(top.value, std::max(top.bound, highest - top.value)),
            static_cast<double>(scores.size() - 1), highest < top.value - top.bound};
  }

  Scalar exp_below(const Scalar& of_edge, const Peak& peak) const {
    const Scalar score = operand(of_edge);
    const Wide gap = Wide{score.traced.value} - peak.score.traced.value;
    if (std::isnan(gap)) return Scalar(std::nan(""));
    if (score.is_wild || peak.score.is_wild) return Scalar::wild();
    if (std::isinf(gap)) return Scalar(gap < 0 ? 0.0 : HUGE_VAL);

    const harness::FloatFormat& format = rules_.format();
    const Wide slack = Wide{score.traced.slack} + peak.score.traced.slack;
    if (gap == 0 && (slack == 0 || peak.is_clear)) return Scalar(1.0);
    // The gap itself may overflow, to no effect.
    if (gap / 2 + slack < std::log(format.smallest_subnormal)) {
      return Scalar::loose(0, format.smallest_normal);
    }
    const Scalar share =
        rules_.applied([](Wide x) { return std::exp(x); }, rules_.difference(score, peak.score));
    if (share.is_wild) return share;
    // An online softmax multiplies by a further exponential for each larger score that comes.
    const Wide rescaling =
        std::expm1(peak.rivals * (Rules::kFunctionError + 1) * format.unit_roundoff);
    const Wide most = Wide{share.traced.value} + share.traced.slack;
    return Scalar::loose(share.traced.value, share.traced.slack + rescaling * most);
  }

 private:
  using Rules = harness::Propagation<Real>;
  enum class Side : std::uint8_t { above, below, either };

  static bool is_of_one_class(const Expectation& e) { return std::has_single_bit(e.classes); }

  /// As a single number, which a function takes.
  Scalar operand(const Scalar& x) const {
    const Expectation e = expectation(x);
    if (!is_of_one_class(e)) return Scalar::wild();
    return e.is_surely_finite() ? Scalar::loose(e.value, e.bound)
                                : Scalar(static_cast<double>(e.value));
  }

  /// For a sum of two or three inputs.
  Side side_of(const Scalar& x) const {
    const harness::Traced<Real>& t = x.traced;
    const bool is_ordinary = t.magnitude > 0x1p-8 && t.magnitude < 0x1p8 && std::isfinite(t.value);
    if (!is_ordinary || std::abs(t.value) < t.magnitude / 16) {
      const Expectation e = expectation(x);
      const bool may_cross = e.is_surely_finite() && e.bound > 0 && std::abs(e.value) <= e.bound;
      if (may_cross || !is_of_one_class(e)) return Side::either;
    }
    return t.value > 0 ? Side::above : Side::below;
  }

  Rules rules_;
};

}  // namespace backcheck::properties::graph_attention
