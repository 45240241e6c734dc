#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {
namespace {

/// A name as it is written, or else in any letter case.
std::string scalar_named(const std::vector<std::string>& names, const std::string& written) {
  if (std::ranges::count(names, written) > 0) return written;
  const auto found = std::ranges::find(names, detail::lower_case(written), detail::lower_case);
  if (found != names.end()) return *found;
  throw InvalidArgument("--where", fmt::format("one of {}", fmt::join(names, ", ")),
                        "'" + written + "'");
}

/// A bare word is text.
Scalar literal(const std::string& text) {
  try {
    const Expression expression(detail::lower_case(text) == "none" ? "None" : text);
    return expression.names().empty() ? expression({}) : text;
  } catch (const InvalidArgument&) {
    return text;
  }
}

Scalar fixed_value(const Signature& signature, const std::string& name, const std::string& text) {
  Scalar value = literal(text);
  const auto refusal = [&](std::string_view expected) {
    return InvalidArgument("--where " + name, expected, "'" + text + "'");
  };
  const auto* whole = std::get_if<std::int64_t>(&value);
  if (signature.reals.contains(name)) {
    if (whole != nullptr) return static_cast<double>(*whole);
    if (std::holds_alternative<double>(value)) return value;
    throw refusal("a number");
  }
  if (!signature.choices.contains(name)) {
    if (whole != nullptr && std::abs(*whole) <= INT32_MAX) return value;
    throw refusal("a whole number below 2^31");
  }
  std::vector<std::string> known;
  for (const Expression& choice : signature.choices.at(name)) {
    if (!choice.names().empty()) return value;
    const Scalar own = choice({});
    if (are_equal(own, value) || detail::lower_case(to_text(own)) == detail::lower_case(text))
      return own;
    known.push_back(choice.text());
  }
  throw refusal(fmt::format("one of {}", fmt::join(known, ", ")));
}

}  // namespace

std::pair<double, double> Interval::reals(const Scalars& scalars) const {
  const double least = low.real(scalars);
  const double most = high.real(scalars);
  return {open_low && std::isfinite(least) ? std::nextafter(least, HUGE_VAL) : least,
          open_high && std::isfinite(most) ? std::nextafter(most, -HUGE_VAL) : most};
}

std::pair<std::int64_t, std::int64_t> Interval::integers(const Scalars& scalars) const {
  constexpr double kLimit = 0x1p53;
  const auto [least, most] = reals(scalars);
  if (std::isnan(least + most)) throw Undefined();
  return {std::ceil(std::clamp(least, -kLimit, kLimit)),
          std::floor(std::clamp(most, -kLimit, kLimit))};
}

std::string Interval::holding(const std::string& value) const {
  return fmt::format("({}) {} {} {} ({})", low.text(), open_low ? "<" : "<=", value,
                     open_high ? "<" : "<=", high.text());
}

std::string Operand::type_name() const {
  for (const std::string_view type : kByteTypes) {
    if (is(std::string(type))) return std::string(type);
  }
  return dtype ? std::string(name_of(*dtype)) : "";
}

bool Operand::is_like(const Operand& other) const {
  const auto limits = [](const Operand& operand) {
    return std::pair(operand.interval ? operand.interval->holding("") : "",
                     operand.special ? operand.special->text() : "");
  };
  return dtype == other.dtype && words == other.words && limits(*this) == limits(other) &&
         std::ranges::equal(axes, other.axes, {}, &Expression::text, &Expression::text);
}

Shape Operand::shape(const Scalars& scalars) const {
  std::vector<std::int64_t> lengths;
  for (const Expression& axis : axes) {
    const double length = axis.real(scalars);
    if (!(length >= 0 && length < 0x1p62)) throw SignatureError(axis.text(), "it is no size");
    lengths.push_back(static_cast<std::int64_t>(length));
  }
  return Shape(lengths);
}

std::vector<std::string> Signature::scalar_names() const {
  std::vector<std::string> names = sizes;
  for (const auto& [name, values] : choices) names.push_back(name);
  for (const auto& [name, interval] : reals) names.push_back(name);
  return names;
}

bool Signature::is_argument(const std::string& name) const {
  return std::ranges::count(arguments, name) > 0;
}

double Signature::elements(const Scalars& scalars) const {
  double total = 0;
  for (const Operand& input : inputs) {
    double product = 1;
    for (const Expression& axis : input.axes) product *= axis.real(scalars);
    total += product;
  }
  return total;
}

Signature Signature::narrowed(const Where& where) const {
  Signature narrow = *this;
  for (const auto& [written, values] : where.as_written()) {
    const std::string name = scalar_named(scalar_names(), written);
    for (const std::string& value : values)
      narrow.fixed[name].push_back(fixed_value(*this, name, value));
  }
  // Each value must have a case, or it would be passed over without a word.
  for (const auto& [name, values] : narrow.fixed) {
    for (const Scalar& value : values) {
      Signature one = narrow;
      one.fixed[name] = {value};
      Draw draw(0, name);
      if (draw_scalars(one, draw, {})) continue;
      throw InvalidArgument("--where " + name, "a value that the signature allows", to_text(value));
    }
  }
  return narrow;
}

}  // namespace backcheck::harness
