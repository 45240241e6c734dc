// Probes that run a case, or its like, under conditions that a kernel must not depend on.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judge/new_data.hpp"
#include "judge/probe.hpp"

namespace backcheck::harness {
namespace {

constexpr const char* kOtherBits = "declared deterministic, but a second run gave other bits";

Conditions with_the_other_poison(Conditions conditions) {
  conditions.poison = conditions.poison == kNanPoison ? kFinitePoison : kNanPoison;
  return conditions;
}

Finding declined_again(const std::string& probe, const std::string& why) {
  return {probe, "declined the second time: " + why};
}

std::optional<Finding> first_difference(const Tensors& before, const Tensors& after) {
  for (const auto& [name, first] : before) {
    const Tensor& second = after.at(name);
    const auto differing = std::ranges::mismatch(first.bytes(), second.bytes()).in1;
    if (differing == first.bytes().end()) continue;
    const DType dtype = first.dtype();
    const auto flat = (differing - first.bytes().begin()) / static_cast<int>(size_of(dtype));
    return Finding{
        "", kOtherBits,
        reports::WrongElement{name, unravel(flat, first.shape()), to_text(dtype, second.get(flat)),
                              to_text(dtype, first.get(flat)), "0"}};
  }
  return std::nullopt;
}

/// `circumstance` starts the message, and says how this run differed from the first.
ProbeResult judged(const std::string& probe, const std::string& circumstance,
                   const Outcome& outcome, const Expected& expected, const Conditions& conditions) {
  Tally uncounted;
  std::optional<Finding> finding = outcome.misconduct;
  if (!finding) {
    finding = judge(expected, outcome.outputs, uncounted, conditions.poison);
    if (finding) finding->check = probe;
  }
  if (finding) finding->message = circumstance + finding->message;
  return {true, finding};
}

/// Runs the case again with the other poison.
ProbeResult check_repeat(const std::string& probe, const std::string& circumstance,
                         Conditions conditions, bool deterministic, const ProbeContext& context) {
  conditions = with_the_other_poison(std::move(conditions));
  const Outcome again = context.runner.run(context.op, context.first.c, conditions);
  if (again.declined) return {true, declined_again(probe, *again.declined)};
  ProbeResult result = judged(probe, circumstance, again, context.first.expected, conditions);
  if (result.finding || !deterministic) return result;
  result.finding = first_difference(context.first.outputs, again.outputs);
  if (result.finding) result.finding->check = probe;
  return result;
}

ProbeResult check_new_data(const ProbeContext& context) {
  const std::optional<Case> other = rearranged(context.op, context.first.c);
  if (!other) return {};
  const Outcome outcome = context.runner.run(context.op, *other, context.conditions);
  if (outcome.declined) return {};
  return judged(kNewDataCheck, "on a second call, with the data rearranged in the same memory, ",
                outcome, context.op.expect(*other, context.arithmetic), context.conditions);
}

ProbeResult check_two_callers(bool deterministic, const ProbeContext& context) {
  std::optional<Case> other = rearranged(context.op, context.first.c);
  if (!other) return {};
  Conditions conditions = context.conditions;
  conditions.rival_inputs = std::move(other->inputs);
  return check_repeat(kTwoCallersCheck, "while another thread calls it on other buffers, ",
                      conditions, deterministic, context);
}

enum class Layout : std::uint8_t { transposed, padded_rows, every_other, expanded };

/// For `expanded`, the tensor must be the same all along `axis`.
std::vector<std::int64_t> strides_of(const Shape& shape, Layout layout, int axis) {
  const int rank = shape.rank();
  std::vector<int> innermost_first(rank);
  for (int i = 0; i < rank; ++i) innermost_first[i] = rank - 1 - i;
  if (layout == Layout::transposed && rank > 1) std::swap(innermost_first[0], innermost_first[1]);
  std::vector<std::int64_t> strides(rank);
  std::int64_t step = layout == Layout::every_other ? 2 : 1;
  for (const int a : innermost_first) {
    if (layout == Layout::expanded && a == axis) continue;
    strides[a] = step;
    step *= shape[a] + (layout == Layout::padded_rows && a == rank - 1 ? 1 : 0);
  }
  return strides;
}

/// A strided input may be refused, by any error. It may not be misread.
ProbeResult check_strides(const ProbeContext& context) {
  const Case& c = context.first.c;
  std::vector<std::string> names;
  for (const InputSpec& input : context.op.inputs) {
    const auto found = c.inputs.find(input.name);
    if (input.kind == InputKind::value && found != c.inputs.end() && found->second.size() > 1) {
      names.push_back(input.name);
    }
  }
  if (names.empty()) return {};
  Draw draw(c.check_seed, kStridesCheck);
  auto layout = static_cast<Layout>(draw.below(4));
  const std::string name = draw.one_of(names);
  const Shape& shape = c.input(name).shape();
  const auto longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  if (shape.rank() == 1 && layout != Layout::expanded) layout = Layout::every_other;

  Case variant = c;
  if (layout == Layout::expanded) {
    variant.inputs[name] = c.input(name).take(longest, std::vector<std::int64_t>(shape[longest]));
    recompute_saved(context.op, variant);
  }
  Conditions conditions = context.conditions;
  conditions.strides[name] = strides_of(shape, layout, longest);
  const Outcome outcome = context.runner.run(context.op, variant, conditions);
  if (outcome.declined || (outcome.misconduct && outcome.misconduct->check == kErrorCheck)) {
    return {true};
  }
  const std::string circumstance =
      fmt::format("given {} with strides [{}], ", name, fmt::join(conditions.strides[name], ", "));
  if (layout != Layout::expanded) {
    return judged(kStridesCheck, circumstance, outcome, context.first.expected, conditions);
  }
  return judged(kStridesCheck, circumstance, outcome,
                context.op.expect(variant, context.arithmetic), conditions);
}

}  // namespace

std::optional<Finding> repeat_recipe(const std::string& probe, const Operator& op, const Case& c,
                                     const Judgement& first, bool deterministic, Runner& runner) {
  Conditions conditions = with_the_other_poison(conditions_for(c));
  if (probe == kCaptureCheck) conditions.launching = Launching::captured;
  Outcome again = runner.run(op, c, conditions);
  if (again.declined) return declined_again(probe, *again.declined);
  if (again.misconduct || !again.judgement) return again.misconduct;
  Judgement& second = *again.judgement;
  if (second.finding) second.finding->check = probe;
  if (second.finding || !deterministic || second.tally.out_of_memory > 0) return second.finding;
  return second.digest == first.digest ? std::nullopt : std::optional(Finding{probe, kOtherBits});
}

ProbeResult check_conduct(const std::string& probe, bool deterministic,
                          const ProbeContext& context) {
  if (probe == kNewDataCheck) return check_new_data(context);
  if (probe == kStridesCheck) return check_strides(context);
  if (probe == kTwoCallersCheck) return check_two_callers(deterministic, context);
  const auto launched = [&](Launching launching, const std::string& circumstance) {
    Conditions conditions = context.conditions;
    conditions.launching = launching;
    return check_repeat(probe, circumstance, conditions, deterministic, context);
  };
  if (probe == kRepeatCheck) return launched(Launching::plain, "");
  if (probe == kCaptureCheck) return launched(Launching::captured, "");
  if (probe != kBusyStreamCheck) return {};
  return launched(Launching::busy_stream, "when its stream has yet to deliver the inputs, ");
}

}  // namespace backcheck::harness
