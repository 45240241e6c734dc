// A law compares the kernel with itself, and allows the sum of both sides' bounds.
#include <fmt/format.h>

#include "judge/probe.hpp"

namespace backcheck::harness {
namespace {

struct Prediction {
  Wide sum = 0;
  Wide allowance = 0;
};

void add_term(const Relation::Term& term, const Trial& variant,
              std::vector<Prediction>& predictions) {
  constexpr Wide kOwnRounding = std::numeric_limits<Wide>::epsilon();
  const std::string name = values_name(variant.outputs, term.output);
  const Tensor& got = variant.outputs.at(name);
  const auto& expected = variant.expected.at(name).elements;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    Prediction& prediction = predictions[term.targets.empty() ? i : term.targets[i]];
    if (is_integer(got.dtype())) {
      prediction.sum = round_to(got.dtype(), prediction.sum + term.weight * got.get(i));
      continue;
    }
    prediction.sum += term.weight * got.get(i);
    prediction.allowance += std::abs(term.weight) * stored_bound(expected[i], got.dtype()) +
                            kOwnRounding * std::abs(prediction.sum);
  }
}

}  // namespace

ProbeResult check_law(const Law& law, const ProbeContext& context) {
  Draw draw(context.first.c.check_seed, law.name);
  std::optional<Relation> relation = law.relate(context.first.c, draw);
  if (!relation) return {};

  ProbeResult result;
  ByName<std::vector<Prediction>> predictions;
  for (std::size_t v = 0; v < relation->variants.size(); ++v) {
    const auto variant = context.run(relation->op ? *relation->op : context.op,
                                     std::move(relation->variants[v]), result);
    if (!variant) return result;
    for (const Relation::Term& term : relation->terms) {
      if (term.variant != v) continue;
      const std::string name = values_name(context.first.outputs, term.output);
      predictions[name].resize(context.first.outputs.at(name).size());
      add_term(term, *variant, predictions[name]);
    }
  }

  for (const auto& [name, predicted] : predictions) {
    const Tensor& got = context.first.outputs.at(name);
    const auto& expected = context.first.expected.at(name).elements;
    for (std::int64_t i = 0; i < got.size(); ++i) {
      const Wide allowance = predicted[i].allowance + stored_bound(expected[i], got.dtype());
      // Laws are not claimed for elements that either side may find infinite or NaN.
      if (!std::isfinite(allowance)) continue;
      result.applied = true;
      if (std::abs(got.get(i) - predicted[i].sum) <= allowance) continue;
      result.finding = {
          check_name(law), "the kernel disagrees with itself on an equivalent case",
          reports::WrongElement{name, unravel(i, got.shape()), to_text(got.dtype(), got.get(i)),
                                to_text(got.dtype(), predicted[i].sum),
                                fmt::format("{:.3g}", allowance)}};
      return result;
    }
  }
  return result;
}

}  // namespace backcheck::harness
