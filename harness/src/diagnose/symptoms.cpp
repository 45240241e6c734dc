#include "diagnose/symptoms.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backcheck::harness {
namespace {

/// The wrong elements of one output.
struct Errors {
  const Tensor& got;
  const ExpectedTensor& expected;
  std::vector<std::int64_t> places;

  bool all(const std::function<bool(std::int64_t)>& holds) const {
    return std::ranges::all_of(places, holds);
  }
  Wide wanted(std::int64_t i) const { return expected.elements[i].value; }
};

/// The factor that turns every expected value into what came, if there is one.
std::optional<Wide> common_factor(const Errors& errors) {
  const std::int64_t largest = std::ranges::max(
      errors.places, {}, [&](std::int64_t i) { return std::abs(errors.wanted(i)); });
  const Wide factor = errors.got.get(largest) / errors.wanted(largest);
  // Nearer to 1, it would be hard to tell from rounding.
  if (!std::isfinite(factor) || std::abs(factor - 1) < 0.03L) return std::nullopt;
  const bool fits = errors.all([&](std::int64_t i) {
    const Wide scaled = factor * errors.wanted(i);
    const Wide slack = std::abs(factor) * errors.expected.elements[i].bound;
    return std::abs(errors.got.get(i) - scaled) <= slack + 0.01L * std::abs(scaled);
  });
  return fits ? std::optional(factor) : std::nullopt;
}

/// By the median error, since cancellation makes a few look far worse.
std::optional<std::string> narrower_rounding(const Errors& errors) {
  if (is_integer(errors.got.dtype())) return std::nullopt;
  std::vector<Wide> shares;
  for (const std::int64_t i : errors.places) {
    const Wide share = std::abs(errors.got.get(i) / errors.wanted(i) - 1);
    shares.push_back(std::isnan(share) ? 1 : share);
  }
  const auto median = shares.begin() + std::ssize(shares) / 2;
  std::ranges::nth_element(shares, median);
  const auto is_within = [&](DType dtype) {
    return *median <= 4 * FloatFormat::of(dtype).unit_roundoff;
  };
  const DType own = errors.got.dtype();
  if (own == DType::float64 && is_within(DType::float32)) return "float32";
  if (size_of(own) == 2)
    return is_within(own) ? std::optional(std::string(name_of(own))) : std::nullopt;
  if (is_within(DType::float16)) return "TF32 or float16";
  return is_within(DType::bfloat16) ? std::optional("bfloat16") : std::nullopt;
}

std::vector<std::string> symptoms_of_value(const Errors& errors, std::byte poison) {
  const Tensor& got = errors.got;
  if (errors.all([&](std::int64_t i) { return holds_poison(got, i, poison); })) {
    return {"were never written, or were added to"};
  }
  if (errors.all([&](std::int64_t i) { return got.get(i) == 0; })) return {"are zeros"};
  if (errors.all([&](std::int64_t i) { return std::isnan(got.get(i)); })) return {"are NaN"};
  if (errors.all([&](std::int64_t i) { return std::isinf(got.get(i)); })) return {"are infinite"};
  if (errors.all([&](std::int64_t i) { return errors.wanted(i) == 0; })) return {"should be zeros"};
  if (const auto factor = common_factor(errors)) {
    const std::string text = fmt::format("{:.3g}", *factor);
    if (text == "-1") return {"have the wrong sign"};
    if (errors.places.size() == 1) return {"are off by a constant factor of " + text};
    return {"are off by a constant factor of " + text, "are off by one factor in each case"};
  }
  if (const auto type = narrower_rounding(errors)) {
    return {"look like a further rounding to " + *type};
  }
  return {};
}

std::vector<std::string> symptoms_of_place(const Errors& errors) {
  const Shape& shape = errors.got.shape();
  const std::int64_t row_length = shape.row().elements();
  const std::int64_t cols = shape.end()[-1];
  std::vector<std::string> symptoms;
  const auto note = [&](const std::string& where, const std::function<bool(std::int64_t)>& holds) {
    if (errors.all(holds)) symptoms.push_back("lie only " + where);
  };
  if (shape[0] > 2) {
    note("in the last row", [&](std::int64_t i) { return i / row_length == shape[0] - 1; });
    note("in the first row", [&](std::int64_t i) { return i < row_length; });
  }
  if (shape.rank() > 1 && cols > 2) {
    note("in the last column", [&](std::int64_t i) { return i % cols == cols - 1; });
    note("in the first column", [&](std::int64_t i) { return i % cols == 0; });
  }
  for (std::int64_t tile = 4; tile < std::max(shape[0], cols); tile *= 2) {
    if (tile < shape[0]) {
      note(fmt::format("past the last whole {} rows", tile),
           [&](std::int64_t i) { return i / row_length >= shape[0] / tile * tile; });
    }
    if (shape.rank() > 1 && tile < cols) {
      note(fmt::format("past the last whole {} columns", tile),
           [&](std::int64_t i) { return i % cols >= cols / tile * tile; });
    }
  }
  return symptoms;
}

}  // namespace

void Symptoms::count(Count& kind, const std::vector<std::string>& symptoms) {
  ++kind.cases;
  for (const std::string& symptom : symptoms) {
    auto found = std::ranges::find(kind.by_symptom, symptom, [](const auto& p) { return p.first; });
    if (found == kind.by_symptom.end()) found = kind.by_symptom.emplace(found, symptom, 0);
    ++found->second;
  }
}

void Symptoms::add(const Trial& trial) {
  ++cases_;
  for (const auto& [name, got] : trial.outputs) {
    const ExpectedTensor& expected = trial.expected.at(name);
    if (got.spec() != expected.spec) continue;
    outputs_.insert(name);
    const Errors errors{got, expected, wrong_elements(expected, got)};
    if (errors.places.empty()) continue;
    wrong_outputs_.insert(name);
    count(of_value_, symptoms_of_value(errors, conditions_for(trial.c).poison));
    constexpr std::int64_t kLeastToTellPlaces = 8;
    if (got.size() >= kLeastToTellPlaces) count(of_place_, symptoms_of_place(errors));
  }
}

std::vector<std::string> Symptoms::sentences() const {
  constexpr std::int64_t kLeastCases = 3;
  std::vector<std::string> sentences;
  if (cases_ > 2 * kLeastCases && !wrong_outputs_.empty() && wrong_outputs_ != outputs_) {
    sentences.push_back(fmt::format("only {} went wrong", fmt::join(wrong_outputs_, " and ")));
  }
  for (const Count* kind : {&of_value_, &of_place_}) {
    if (kind->cases < kLeastCases || kind->by_symptom.empty()) continue;
    const auto& [symptom, cases] =
        *std::ranges::max_element(kind->by_symptom, {}, [](const auto& p) { return p.second; });
    if (3 * cases < 2 * kind->cases) continue;
    sentences.push_back(
        fmt::format("the wrong elements {} ({} of {} outputs)", symptom, cases, kind->cases));
  }
  return sentences;
}

}  // namespace backcheck::harness
