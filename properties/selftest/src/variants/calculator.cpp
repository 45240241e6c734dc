#include "variants/calculator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace backcheck::selftest {
namespace {

/// Keeps a normal number's leading bits.
double chopped(double value, int bits) {
  if (std::isnan(value)) return value;
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) >> (53 - bits) << (53 - bits));
}

/// Of a double that is not subnormal; far below any other for 0.
int exponent_of(double value) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7ff) - 1023;
}

/// As `round_to`, which takes several times as long in its wider type.
double rounded_to(DType dtype, double value) {
  if (dtype == DType::float64) return value;
  if (dtype == DType::float32) {
    // GCC 12 drops the rounding when it vectorises two of these side by side.
    const volatile auto narrow = static_cast<float>(value);
    return narrow;
  }
  const int precision = dtype == DType::float16 ? 11 : 8;
  const int top = dtype == DType::float16 ? 15 : 127;
  const int last_bit = std::clamp(exponent_of(value), 1 - top, top + 1) - precision + 1;
  const auto shift = std::bit_cast<double>(static_cast<std::uint64_t>(last_bit + 52 + 1023) << 52);
  const double size = (std::abs(value) + shift) - shift;
  return std::copysign(exponent_of(size) > top && !std::isnan(size) ? HUGE_VAL : size, value);
}

}  // namespace

Matrix Matrix::member(const std::vector<double>& values, const Shape& shape, std::int64_t member) {
  const std::int64_t rows = shape.end()[-2];
  const std::int64_t cols = shape.end()[-1];
  return {values.data() + (shape.rank() == 2 ? 0 : member * rows * cols), rows, cols, cols};
}

Calculator::Calculator(const Style& style, DType storage)
    : order_(style.order),
      fma_(style.fma),
      grouping_(style.grouping),
      storage_(storage),
      arithmetic_(style.arithmetic(storage)),
      least_exponent_(FloatFormat::of(storage).min_exponent),
      least_(arithmetic_.flushes_subnormals
                 ? static_cast<double>(FloatFormat::of(arithmetic_.accumulator).smallest_normal)
                 : 0),
      random_(style.shuffle + 1) {}

double Calculator::rounded(double value) const {
  value = rounded_to(arithmetic_.accumulator, value);
  return std::abs(value) < least_ ? std::copysign(0.0, value) : value;
}

double Calculator::stored(double value) const { return rounded_to(storage_, value); }

double Calculator::intermediate(double value) const {
  if (!arithmetic_.intermediates) return value;
  return rounded_to(*arithmetic_.intermediates, value);
}

double Calculator::shared(double value, std::int64_t count) const {
  const auto divisor = static_cast<double>(count);
  return grouping_ == Grouping::as_written ? rounded(rounded(value) / divisor)
                                           : times(value, 1 / divisor);
}

double Calculator::operand(double value) const {
  return arithmetic_.tf32 ? chopped(rounded(value), TermFacts::kTf32Precision) : rounded(value);
}

std::vector<double> Calculator::operands(const Tensor& tensor) const {
  std::vector<double> values = values_of(tensor);
  for (double& value : values) value = operand(value);
  return values;
}

void Calculator::terms(const Matrix& a, const Matrix& b, std::int64_t i, std::int64_t j) {
  terms_.resize(terms_.size() + a.cols);
  const std::span added = std::span(terms_).last(a.cols);
  for (std::int64_t k = 0; k < a.cols; ++k) added[k] = {a(i, k), b(k, j)};
}

double Calculator::sum() {
  if (order_ == Order::reversed) std::ranges::reverse(terms_);
  if (order_ == Order::shuffled) shuffle();
  const double total = order_ == Order::pairwise ? in_pairs(terms_) : in_sequence(terms_);
  terms_.clear();
  return total;
}

void Calculator::shuffle() {
  if (permutation_.size() != terms_.size()) {
    permutation_ = all_positions(std::ssize(terms_));
    std::ranges::shuffle(permutation_, random_);
  }
  unshuffled_ = terms_;
  for (std::size_t k = 0; k < terms_.size(); ++k) terms_[k] = unshuffled_[permutation_[k]];
}

template <class Real>
double Calculator::natively(std::span<const Term> terms) const {
  Real sum = 0;
  for (const Term& term : terms) {
    const auto a = static_cast<Real>(term.a);
    const auto b = static_cast<Real>(term.b);
    sum = fma_ ? std::fma(a, b, sum) : sum + a * b;
  }
  return sum;
}

double Calculator::in_sequence(std::span<const Term> terms) const {
  double sum = 0;
  if (arithmetic_.tensor_cores) {
    const std::size_t block = arithmetic_.tf32 ? 8 : 16;
    for (std::size_t k = 0; k < terms.size(); k += block) {
      sum = on_tensor_cores(terms.subspan(k, std::min(block, terms.size() - k)), sum);
    }
    return sum;
  }
  const DType accumulator = arithmetic_.accumulator;
  const DType product = arithmetic_.intermediates.value_or(accumulator);
  if (product == accumulator && size_of(accumulator) > 2 && least_ == 0) {
    return accumulator == DType::float32 ? natively<float>(terms) : natively<double>(terms);
  }
  const bool fuses = fma_ && product == accumulator;
  for (const auto& [a, b] : terms) {
    sum = rounded(fuses ? std::fma(a, b, sum) : sum + rounded(rounded_to(product, a * b)));
  }
  return sum;
}

double Calculator::in_pairs(std::span<const Term> terms) const {
  if (terms.size() <= (arithmetic_.tensor_cores ? 16 : 3)) return in_sequence(terms);
  const std::size_t half = terms.size() / 2;
  return rounded(in_pairs(terms.first(half)) + in_pairs(terms.subspan(half)));
}

/// As Hopper's: the products are exact, are cut 25 bits below the largest exponent among them and
/// the sum so far, and their sum is rounded toward zero.
double Calculator::on_tensor_cores(std::span<const Term> block, double sum) const {
  constexpr int kAlignedBits = 25;
  constexpr int kBelowAnyProduct = -300;
  int top = std::max(exponent_of(sum), kBelowAnyProduct);
  double exact = sum;
  for (const auto& [a, b] : block) {
    exact += a * b;
    if (a * b == 0) continue;
    top = std::max(
        top, std::max(exponent_of(a), least_exponent_) + std::max(exponent_of(b), least_exponent_));
  }
  if (!std::isfinite(exact)) return exact;
  const double scale = std::ldexp(1.0, kAlignedBits - top);
  auto units = static_cast<std::int64_t>(sum * scale);
  for (const auto& [a, b] : block) units += static_cast<std::int64_t>(a * b * scale);
  return rounded(chopped(static_cast<double>(units) / scale, std::numeric_limits<float>::digits));
}

}  // namespace backcheck::selftest
