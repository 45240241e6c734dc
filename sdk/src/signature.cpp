#include "signature.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include <backcheck/core/error.hpp>

namespace backcheck::detail {
namespace {

constexpr std::size_t kMostDigits = 6;

bool is_size(const std::string& axis) {
  return std::isdigit(static_cast<unsigned char>(axis[0])) != 0;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail("'" + std::string(token) + "'");
  }
  void expect_end() {
    skip_blanks();
    if (!rest_.empty()) fail("the end, after one output");
  }

  Parameter parameter() {
    Parameter parsed{word("a tensor's name")};
    expect(":");
    expect("[");
    while (!accept("]")) {
      if (!parsed.axes.empty() && !accept(",")) fail("',' or ']'");
      parsed.axes.push_back(word("a size or a symbol"));
    }
    if (accept("<")) {
      parsed.indexes = word("the symbol that bounds the index");
    } else if (accept("in")) {
      expect("[");
      const double low = number();
      expect(",");
      parsed.range = {low, number()};
      if (!(low < parsed.range->second)) fail("a range that rises");
      expect("]");
    }
    return parsed;
  }

 private:
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  [[noreturn]] void fail(const std::string& expected) const {
    throw InvalidArgument("signature", expected,
                          rest_.empty() ? "the end" : "'" + std::string(rest_) + "'");
  }

  std::string word(const std::string& expected) {
    skip_blanks();
    const std::string found(rest_.begin(), std::ranges::find_if(rest_, [](unsigned char c) {
                              return std::isalnum(c) == 0 && c != '_';
                            }));
    if (found.empty() ||
        (is_size(found) &&
         (found.size() > kMostDigits || found.find_first_not_of("0123456789") != found.npos))) {
      fail(expected);
    }
    rest_.remove_prefix(found.size());
    return found;
  }

  double number() {
    skip_blanks();
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc() || !std::isfinite(value)) fail("a number");
    rest_ = {end, rest_.end()};
    return value;
  }

  std::string_view rest_;
};

void require_in_range(const Parameter& parameter, const harness::Tensor& tensor,
                      const Sizes& sizes) {
  if (!parameter.is_index() && !parameter.range) return;
  const auto rounded = [&](double end) { return harness::round_to(tensor.dtype(), end); };
  const auto [low, high] = parameter.range.value_or(std::pair(
      0.0, parameter.is_index() ? static_cast<double>(sizes.at(parameter.indexes) - 1) : 0.0));
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (rounded(low) <= tensor.get(i) && tensor.get(i) <= rounded(high)) continue;
    throw InvalidArgument(parameter.name, "values in the signature's range",
                          harness::to_text(tensor.dtype(), tensor.get(i)));
  }
}

}  // namespace

Shape Parameter::shape(const Sizes& sizes) const {
  std::vector<std::int64_t> all;
  all.reserve(axes.size());
  for (const std::string& axis : axes)
    all.push_back(is_size(axis) ? std::stoll(axis) : sizes.at(axis));
  return Shape(all);
}

Signature Signature::parse(std::string_view text) {
  Parser parser(text);
  Signature signature;
  do {
    signature.inputs.push_back(parser.parameter());
  } while (parser.accept(","));
  parser.expect("->");
  signature.output = parser.parameter();
  parser.expect_end();

  std::vector<std::string> names{signature.output.name};
  std::vector<std::string> used = signature.output.axes;
  for (const Parameter& input : signature.inputs) {
    if (std::ranges::count(names, input.name) > 0) {
      throw InvalidArgument("signature", "each name once", "'" + input.name + "' twice");
    }
    names.push_back(input.name);
    if (input.is_index()) used.push_back(input.indexes);
    for (const std::string& axis : input.axes) {
      if (!is_size(axis) && std::ranges::count(signature.symbols, axis) == 0) {
        signature.symbols.push_back(axis);
      }
    }
  }
  for (const std::string& axis : used) {
    if (std::ranges::count(signature.symbols, axis) > 0) continue;
    if (is_size(axis) && std::ranges::count(signature.output.axes, axis) > 0) continue;
    throw InvalidArgument("signature", "symbols that some input's shape has", "'" + axis + "'");
  }
  std::ranges::stable_partition(signature.inputs, [](const Parameter& p) { return !p.is_index(); });
  if (signature.inputs.front().is_index()) {
    throw InvalidArgument("signature", "an input that holds values", "only indices");
  }
  return signature;
}

Sizes Signature::sizes_of(const harness::Case& c) const {
  Sizes sizes;
  for (const Parameter& input : inputs) {
    const Shape& shape = c.input(input.name).shape();
    if (shape.rank() != std::ssize(input.axes)) {
      throw InvalidArgument(input.name, "rank " + std::to_string(input.axes.size()),
                            to_string(shape));
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!is_size(input.axes[axis])) sizes.try_emplace(input.axes[axis], shape[axis]);
    }
  }
  for (const Parameter& input : inputs) {
    const harness::Tensor& tensor = c.input(input.name);
    if (tensor.shape() != input.shape(sizes)) {
      throw InvalidArgument(input.name, to_string(input.shape(sizes)), to_string(tensor.shape()));
    }
    if (input.is_index() ? !is_integer(tensor.dtype()) : tensor.dtype() != c.dtype) {
      throw InvalidArgument(input.name, input.is_index() ? "indices" : name_of(c.dtype),
                            name_of(tensor.dtype()));
    }
  }
  return sizes;
}

void Signature::require_contents(const harness::Case& c, const Sizes& sizes) const {
  for (const Parameter& input : inputs) require_in_range(input, c.input(input.name), sizes);
}

}  // namespace backcheck::detail
