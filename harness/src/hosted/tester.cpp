#include "hosted/tester.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "run/patient_runner.hpp"
#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

Signature signature_to_draw(Host& host, const VerifyOptions& options) {
  const bool is_cut = options.may_cut_sizes && host.profile().obstacle.empty();
  return is_cut ? within_reach(host, host.signature()) : host.signature();
}

Case in_float32(const Signature& signature, Case c) {
  for (auto& [name, tensor] : c.inputs) {
    const auto input = std::ranges::find(signature.inputs, name, &Operand::key);
    const bool has_own_type = input != signature.inputs.end() && input->dtype;
    if (tensor.dtype() == c.dtype && !has_own_type) tensor = tensor.converted(DType::float32);
  }
  c.dtype = DType::float32;
  return c;
}

/// As a case of copies does without them. A kernel may be written for one shape.
bool leaves_a_fixed_size(const Signature& signature, const Case& c) {
  const Scalars scalars = signature.scalars_of(c);
  return std::ranges::any_of(signature.sizes, [&](const std::string& size) {
    const auto fixed = signature.fixed.find(size);
    return fixed != signature.fixed.end() &&
           std::ranges::count(fixed->second, scalars.at(size)) == 0;
  });
}

std::set<std::string> layouts_in(const Case& c) {
  std::set<std::string> layouts;
  for (const auto& [name, layout] : c.conduct.layouts) layouts.insert(layout);
  return layouts;
}

}  // namespace

std::string last_line(const std::string& text) { return text.substr(text.rfind('\n') + 1); }

HostedTester::HostedTester(const Operator& op, const Implementation& kernel,
                           const VerifyOptions& options, const WorkerOptions& workers,
                           const Case* trial)
    : host_(op, kernel, workers, options.where, options.dtypes, trial, options.large),
      generator_(generator_for(host_.profile(), signature_to_draw(host_, options), host_.dtypes(),
                               options.seed)),
      ladder_(generator_, host_),
      at_size_(generator_, host_),
      op_(op),
      is_replay_(trial != nullptr),
      is_in_process_(kernel.hosting.in_process),
      is_large_(options.large),
      derivatives_(host_.profile().derivatives) {
  cut_sizes_ = cut_sizes(host_.signature(), generator_.signature);
  if (!is_replay_) steps_ = plan_steps();
  // A finding shrinks past the sizes that `where` fixed only if those were a workload's.
  Signature shrinkable = generator_.signature;
  if (options.may_cut_sizes) shrinkable.fixed.clear();
  op_.signature = std::make_shared<const Signature>(std::move(shrinkable));
}

std::optional<std::string> HostedTester::obstacle() const {
  const std::string& why = host_.profile().obstacle;
  return why.empty() ? std::nullopt : std::optional(why);
}

std::vector<std::string> HostedTester::probes() const { return generator_.probes; }

HostedTester::Tried HostedTester::ask(Case c, double most_cost, const CheckChoice& choice) {
  Answer answer = host_.ask(
      {.is_quick = choice.is_quick, .most_cost = most_cost, .known = known_, .only = choice.only},
      c);
  is_ruined_ = is_ruined_ || answer.is_ruined;
  return {std::move(c), std::move(answer)};
}

Examination HostedTester::examination_of(const Tried& tried) const {
  const auto& [c, answer] = tried;
  Examination result{.completed = c};
  if (answer.outcome == "declined") result.declined = answer.message;
  if (answer.outcome == "finding") {
    result.finding = {answer.check, answer.message, {}, answer.subject};
    result.excess = answer.excess;
  }
  result.tally = {.cases = answer.held() || result.finding ? 1 : 0,
                  .unsupported = result.declined ? 1 : 0,
                  .exact = answer.exact,
                  .out_of_memory = answer.outcome == "too large" ? 1 : 0};
  result.is_void = answer.outcome == "refused" || answer.outcome == "unknown draws";
  result.is_spent = answer.outcome == "unknown draws";
  if (!answer.held()) return result;

  result.outputs = answer.outputs;
  for (const auto& [name, counts] : answer.outputs) {
    result.tally.elements += counts[0];
    result.tally.weak += counts[0] - counts[1];
  }
  const auto note = [&](const std::string& check, bool has_run) {
    if (has_run) result.checks.push_back(check);
  };
  const auto is_strided = [&](const auto& input) {
    return std::ranges::count(kStridedLayouts, layout_of(c, input.first)) > 0;
  };
  result.checks = {kValuesCheck, kInputsCheck};
  note("gradients", std::ranges::any_of(c.outputs, [&](const auto& name) {
         return answer.outputs.contains(name);
       }));
  note(answer.probe, !answer.probe.empty());
  note(kStridesCheck, std::ranges::any_of(c.inputs, is_strided));
  note(kAliasing, !c.conduct.aliases.empty());
  note("randomness", answer.is_random);
  note(c.conduct.derivative, !c.conduct.derivative.empty());
  return result;
}

Examined HostedTester::counted(const Tried& tried) {
  const auto& [c, answer] = tried;
  has_unknown_draws_ = has_unknown_draws_ || answer.outcome == "unknown draws";
  if (answer.outcome == "refused" && refused_++ == 0) refused_because_ = last_line(answer.message);
  if (answer.held()) never_given_.insert(answer.names.begin(), answer.names.end());
  Examined examined{{c, classes_of(generator_.signature, c)}, examination_of(tried)};
  if (std::ranges::count(known_, std::array{answer.check, answer.subject}) > 0)
    examined.examination.finding.reset();
  return examined;
}

Examination HostedTester::examine(const Case& c, const CheckChoice& choice) {
  generator_.signature.require_form(c);
  if (choice.is_quick && !Copies::of(c) && leaves_a_fixed_size(*op_.signature, c))
    return {.is_void = true};
  const bool is_first_look = choice.values && !choice.probes.empty();
  const Tried first = ask(c, kNoLimit, choice);
  Examination result = is_first_look ? counted(first).examination : examination_of(first);
  if (is_first_look && first.answer.held()) check_reference(first.c, result);
  // Another probe would take the place of one that is part of the case.
  if (kind_of_probe(c) != c.conduct.probe) return result;
  for (const std::string& probe : choice.probes) {
    if (!first.answer.held() || !c.conduct.derivative.empty() || probe == c.conduct.probe) continue;
    Case probed = first.c;
    probed.conduct.probe = probe;
    const Tried tried = ask(std::move(probed), kNoLimit, choice);
    if (tried.answer.outcome == "finding") return examination_of(tried);
    if (!tried.answer.probe.empty()) result.checks.push_back(probe);
  }
  return result;
}

void HostedTester::check_reference(const Case& c, Examination& examination) {
  if (c.outputs.empty() || !c.conduct.derivative.empty() || !host_.profile().has_autograd) return;
  Case copy = c;
  const Answer answer = host_.ask({"slopes"}, copy);
  if (!answer.held()) return;
  examination.checks.emplace_back(kFiniteDifferencesCheck);
  off_the_slope_.insert(answer.names.begin(), answer.names.end());
}

bool HostedTester::holds(const Case& c) {
  try {
    return ask(c, kNoLimit).answer.held();
  } catch (const DeviceError&) {
    return false;
  }
}

std::vector<std::string> HostedTester::hints(const Case& c, const Finding& finding) {
  const std::set<std::string> layouts = layouts_in(c);
  Case plain = c;
  plain.conduct.layouts.clear();
  if (!layouts.empty() && holds(plain)) {
    return {fmt::format(
        R"(it holds on plain tensors; if it needs them, declare habits="{}")",
        layouts == std::set<std::string>{kMisalignedLayout} ? "alignment=16" : "contiguous")};
  }
  if (!layouts.empty() && is_ruined_)
    return {R"(if it needs plain tensors, declare habits="contiguous, alignment=16")"};
  if (finding.check == kErrorCheck)
    return {"to leave such cases out, add a constraint or raise backcheck.Unsupported"};
  if (finding.check == kValuesCheck && size_of(c.dtype) == 2 &&
      holds(in_float32(generator_.signature, c))) {
    return {"the same values hold in float32: look for what is kept in 16 bits"};
  }
  return {};
}

bool HostedTester::set_aside(const Case& c, const Finding& finding) {
  host_.shorten_timeout(false);
  std::erase(derivatives_, c.conduct.derivative);
  std::set<std::string> causes = layouts_in(c);
  if (causes.size() > causes.count(kMisalignedLayout)) {
    causes.insert(kStridedLayouts.begin(), kStridedLayouts.end());
    causes.insert(kExpandedLayout);
  }
  if (!c.conduct.probe.empty() && !Copies::of(c)) causes.insert(c.conduct.probe);
  if (causes.empty()) known_.push_back({finding.check, finding.subject});
  causes_.merge(causes);
  // Each further case of these would cost a worker.
  return !is_ruined_ && finding.check != "crash" && finding.check != kHangCheck &&
         finding.check != kSanitizerCheck;
}

Case HostedTester::without_known_causes(Case c) const {
  std::erase_if(c.conduct.layouts,
                [&](const auto& layout) { return causes_.contains(layout.second); });
  if (causes_.contains(c.conduct.probe)) c.conduct.probe.clear();
  return c;
}

void HostedTester::annotate(reports::Verification& v) const {
  const Profile& profile = host_.profile();
  const auto add = [](std::vector<std::string>& to, bool applies, const std::string& text) {
    if (applies) to.push_back(text);
  };
  v.place = profile.place;
  v.shortfalls = profile.shortfalls;
  add(v.shortfalls, has_unknown_draws_,
      "the reference is random, and the kernel's draws could not be told; make the mask or the "
      "noise an argument");
  add(v.shortfalls, !never_given_.empty(),
      fmt::format("the function gave no {}; return a backward too, or mark its inputs nograd",
                  fmt::join(never_given_, ", ")));
  add(v.shortfalls,
      !is_replay_ && std::ranges::count(profile.derivatives, kSecondOrder) > 0 &&
          !v.checks.contains(kSecondOrder),
      fmt::format("no {} were judged", kSecondOrder));

  add(v.shortfalls, !is_replay_ && !profile.example_dtype.empty() && !has_judged_example_,
      "the example itself was not judged: it was declined, or does not fit in memory");

  add(v.shortfalls, host_.was_crowded(), kCrowdedShortfall);
  add(v.shortfalls, is_large_ && !profile.takes_copies, "--large needs both functions in PyTorch");

  v.remarks = profile.remarks;
  for (const auto& [what, why] : unreached_)
    (is_large_ ? v.shortfalls : v.remarks).push_back(fmt::format("not reached: {}; {}", what, why));
  add(v.remarks, judged_configurations_ < all_configurations_,
      fmt::format("not reached: {} of {} Triton configurations; {}",
                  all_configurations_ - judged_configurations_, all_configurations_,
                  configurations_.empty()
                      ? "they were pruned, did not fit the card, or were not called at that shape"
                      : "the budget ended first"));
  add(v.remarks, v.checks.contains(kCopiedRows),
      "the largest cases are shuffled copies of a few rows, and every element was compared");
  add(v.remarks, !profile.has_autograd && v.checks.contains("gradients"),
      "gradients: by finite differences at a sample; other elements count as weak");
  add(v.remarks, !off_the_slope_.empty(),
      fmt::format("the reference's own {} is not the slope of its forward; unless it means that, "
                  "look for a detach or a custom backward",
                  fmt::join(off_the_slope_, ", ")));
  for (const auto& [name, size] : limits_) {
    v.remarks.push_back(
        fmt::format("the kernel's own limit: it refuses {} = {}", name, fmt::group_digits(size)));
  }
  add(v.remarks, shapes_left_out_ > 0,
      fmt::format("new shapes took {:.0f} s to compile, so {} later ones were left out, and "
                  "earlier ones were used again",
                  compile_seconds_, shapes_left_out_));
  add(v.remarks, refused_ > 0,
      fmt::format("the reference refused {} case{}, such as: {}", refused_,
                  refused_ == 1 ? "" : "s", refused_because_));
  add(v.remarks, !cut_sizes_.empty(),
      "not reached: the workload's own sizes, where the reference costs too much; judged at " +
          cut_sizes_);

  v.checks_not_run.insert(v.checks_not_run.begin(), profile.not_run.begin(), profile.not_run.end());
  v.checks_not_run.insert(v.checks_not_run.begin(), not_run_.begin(), not_run_.end());
  for (const DType dtype : generator_.dtypes) v.dtypes.try_emplace(std::string(name_of(dtype)));
  for (const auto& [dtype, tally] : v.dtypes) v.arithmetic[dtype] = profile.arithmetic.at(dtype);
  // Other classes are for naming a known failure, and no aim of the generator's.
  std::erase_if(v.classes, [](const auto& entry) { return entry.second == 0; });
  if (is_replay_) return;
  for (const std::string_view style : kStyles) v.classes.try_emplace(std::string(style));
  for (const std::string& layout : generator_.layouts) v.classes.try_emplace(layout);
  if (!generator_.signature.may_be_empty.empty()) v.classes.try_emplace(kEmptyTensor);
}

}  // namespace backcheck::harness
