#include <algorithm>

#include <fmt/format.h>

#include <backcheck/harness/judge.hpp>

namespace backcheck::harness {
namespace {

bool is_weak(const Expectation& e, DType dtype) {
  return e.bound > 0 && e.bound >= std::abs(e.value) / 2 && admits(e, dtype, 0) &&
         round_to(dtype, e.value) != 0;
}

bool is_right(const ExpectedTensor& expected, const Tensor& got, std::int64_t flat) {
  const Expectation& e = expected.elements[flat];
  return e.is_copy ? std::ranges::equal(got.bytes_at(flat), expected.copies.bytes_at(flat))
                   : admits(e, got.dtype(), got.get(flat));
}

std::string explain(const Expectation& e, Wide got) {
  if (e.is_copy) return "the element involves no arithmetic, yet its bits differ";
  if (!std::isfinite(got) || !std::isfinite(e.value)) {
    return "no order of the arithmetic gives this class of value";
  }
  return e.bound == 0 ? "every order of the arithmetic is exact here, yet the result differs"
                      : "the error is larger than rounding can explain";
}

}  // namespace

bool admits(const Expectation& e, DType dtype, Wide got) {
  if (!std::isfinite(got) && (e.classes & Expectation::class_of(got)) != 0) return true;
  if ((e.classes & Expectation::kFinite) == 0 || std::isnan(got)) return false;
  if (std::abs(got - e.value) <= e.bound) return true;
  return round_to(dtype, e.value - e.bound) <= got && got <= round_to(dtype, e.value + e.bound);
}

Wide stored_bound(const Expectation& e, DType dtype) {
  if (!e.is_surely_finite()) return HUGE_VALL;
  // The reference has at least 11 more bits than the accumulator, so this covers its own error.
  const Wide own_error = e.bound * 0x1p-10L;
  return own_error + std::max(std::abs(round_to(dtype, e.value + e.bound) - e.value),
                              std::abs(round_to(dtype, e.value - e.bound) - e.value));
}

bool holds_poison(const Tensor& tensor, std::int64_t flat, std::byte poison) {
  return std::ranges::all_of(tensor.bytes_at(flat), [&](std::byte byte) { return byte == poison; });
}

std::vector<std::int64_t> wrong_elements(const ExpectedTensor& expected, const Tensor& got) {
  std::vector<std::int64_t> wrong;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (!is_right(expected, got, i)) wrong.push_back(i);
  }
  return wrong;
}

Finding wrong_value(const std::string& name, std::vector<std::int64_t> index, const Expectation& e,
                    const Tensor& got, std::int64_t flat, std::optional<std::byte> poison) {
  const DType dtype = got.dtype();
  const Wide value = got.get(flat);
  const bool unwritten = poison && holds_poison(got, flat, *poison);
  const Wide bound = e.bound == 0 ? 0 : stored_bound({e.value, e.bound}, dtype);
  return {
      kValuesCheck,
      unwritten ? "the element still holds the poison that outputs start with" : explain(e, value),
      reports::WrongElement{name, std::move(index), to_text(dtype, value), to_text(dtype, e.value),
                            fmt::format("{:.3g}", bound)}};
}

std::optional<Finding> judge(const Expected& expected, const Tensors& got, Tally& tally,
                             std::optional<std::byte> poison) {
  for (const auto& [name, tensor] : got) {
    const ExpectedTensor& wanted = expected.at(name);
    if (tensor.spec() != wanted.spec) {
      return Finding{kValuesCheck,
                     fmt::format("{} is {} {}, not {} {}", name, name_of(tensor.dtype()),
                                 to_string(tensor.shape()), name_of(wanted.spec.dtype),
                                 to_string(wanted.spec.shape))};
    }
    const DType dtype = tensor.dtype();
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const Expectation& e = wanted.elements[i];
      ++tally.elements;
      tally.exact += e.bound == 0 ? 1 : 0;
      tally.weak += is_weak(e, dtype) ? 1 : 0;
      if (is_right(wanted, tensor, i)) continue;
      return wrong_value(name, unravel(i, tensor.shape()), e, tensor, i, poison);
    }
  }
  return std::nullopt;
}

}  // namespace backcheck::harness
