#include "diagnose/traits.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/examiner.hpp>
#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {
namespace {

constexpr std::string_view kNegation = "not ";
constexpr const char* kMisaligned = "a buffer off alignment";
/// The chance that a condition is named although it has no bearing on the fault.
constexpr double kFalseLead = 0.02;

std::string asked_for(const std::string& output) { return output + " asked for"; }

std::string real_class(double value) { return value == 0 ? "0" : value == 1 ? "1" : "other"; }

/// The values that each setting can have among a case's traits.
ByName<std::vector<std::string>> known_settings(const Operator& op) {
  ByName<std::vector<std::string>> known;
  for (const DType dtype : op.dtypes({})) known["dtype"].emplace_back(name_of(dtype));
  for (const Setting& setting : op.settings) {
    if (setting.domain == Domain::names) known[setting.name] = setting.choices;
    if (setting.domain == Domain::flag) known[setting.name] = {"true", "false"};
    if (setting.domain == Domain::real) known[setting.name] = {"0", "1", "other"};
  }
  return known;
}

std::string find_among(std::string_view argument, std::string_view name,
                       const std::vector<std::string>& known) {
  const std::vector<std::string_view> names(known.begin(), known.end());
  return known[detail::find_name(argument, name, names)];
}

std::vector<Condition> conditions_met_by_all(const std::vector<Traits>& failing,
                                             const std::vector<Traits>& passing) {
  ByName<std::set<std::string>> values;
  std::set<std::string> facts;
  for (const Traits& traits : failing) {
    for (const auto& [name, value] : traits.settings) values[name].insert(value);
  }
  for (const auto* side : {&failing, &passing}) {
    for (const Traits& traits : *side) facts.insert(traits.facts.begin(), traits.facts.end());
  }
  std::vector<Condition> conditions;
  for (const auto& [name, seen] : values) conditions.push_back({name, seen});
  for (const bool is_negated : {false, true}) {
    for (const std::string& fact : facts) conditions.push_back({fact, {}, is_negated});
  }
  std::erase_if(conditions, [&](const Condition& condition) {
    return !std::ranges::all_of(failing, [&](const Traits& t) { return condition.holds(t); });
  });
  return conditions;
}

/// Fisher's exact test: that cases picked blindly would all be among those that meet a condition.
double chance_of(std::int64_t failing, std::int64_t passing_that_meet, std::int64_t passing) {
  double chance = 1;
  for (std::int64_t i = 1; i <= failing; ++i) {
    chance *= static_cast<double>(passing_that_meet + i) / static_cast<double>(passing + i);
  }
  return chance;
}

}  // namespace

Traits traits_of(const Operator& op, const Case& c, const std::vector<std::string>& classes) {
  Traits traits{.settings = {{"dtype", std::string(name_of(c.dtype))}},
                .knows_classes = op.signature || !classes.empty()};
  for (const std::string& name : op.signature ? classes_of(*op.signature, c) : classes) {
    const std::size_t equals = name.find('=');
    if (equals == std::string::npos) {
      traits.facts.insert(name);
    } else {
      traits.settings[name.substr(0, equals)] = name.substr(equals + 1);
    }
  }
  for (const Setting& setting : op.settings) {
    const std::string& name = setting.name;
    if (!c.attributes.contains(name) || (op.signature && !op.signature->reals.contains(name)))
      continue;
    if (setting.domain == Domain::names) {
      traits.settings[name] = detail::lower_case(c.attributes.text(name));
    } else if (setting.domain == Domain::flag) {
      traits.settings[name] = c.attributes.flag_or(name, false) ? "true" : "false";
    } else if (setting.domain == Domain::real) {
      traits.settings[name] = real_class(c.attributes.real_or(name, 0));
    }
  }
  for (const std::string& output : c.outputs) traits.facts.insert(asked_for(output));
  if (!op.is_hosted() && conditions_for(c).misalignment != 0) traits.facts.insert(kMisaligned);
  return traits;
}

Condition Condition::parse(const Operator& op, std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    std::vector<std::string> facts{kMisaligned};
    std::ranges::copy_if(op.classes, std::back_inserter(facts),
                         [](const std::string& name) { return name.find('=') == name.npos; });
    std::ranges::transform(op.outputs, std::back_inserter(facts), asked_for);
    const bool is_negated = text.starts_with(kNegation) && std::ranges::count(facts, text) == 0;
    if (is_negated) text.remove_prefix(kNegation.size());
    return {find_among("class of input", text, facts), {}, is_negated};
  }
  const auto known = known_settings(op);
  std::vector<std::string> names;
  for (const auto& [name, values] : known) names.push_back(name);
  Condition condition{find_among("setting", text.substr(0, equals), names)};
  for (std::size_t begin = equals + 1; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    condition.values.insert(find_among(condition.subject, text.substr(begin, end - begin),
                                       known.at(condition.subject)));
    begin = end + 1;
  }
  return condition;
}

bool Condition::holds(const Traits& traits) const {
  if (values.empty()) {
    const bool is_class = subject != kMisaligned && !subject.ends_with(asked_for(""));
    const bool is_met = traits.facts.contains(subject);
    const bool is_unknown = !traits.knows_classes && !is_met && !traits.ruled_out.contains(subject);
    return (is_class && is_unknown) || is_met != is_negated;
  }
  const auto found = traits.settings.find(subject);
  return found == traits.settings.end() ? !traits.knows_classes : values.contains(found->second);
}

std::string Condition::text() const {
  if (!values.empty()) return fmt::format("{}={}", subject, fmt::join(values, ","));
  return std::string(is_negated ? kNegation : "") + subject;
}

std::string in_words(const std::vector<Condition>& conditions) {
  std::vector<std::string> settings;
  std::vector<std::string> present;
  std::vector<std::string> absent;
  for (const auto& [subject, values, is_negated] : conditions) {
    if (!values.empty()) {
      settings.push_back(fmt::format("{} is {}", subject, fmt::join(values, " or ")));
    } else {
      (is_negated ? absent : present).push_back('"' + subject + '"');
    }
  }
  std::vector<std::string> parts;
  if (!settings.empty()) parts.push_back(fmt::format("only when {}", fmt::join(settings, " and ")));
  if (!present.empty()) parts.push_back(fmt::format("only with {}", fmt::join(present, " and ")));
  if (!absent.empty()) parts.push_back(fmt::format("never with {}", fmt::join(absent, " or ")));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::vector<Condition> common_ground(const std::vector<Traits>& failing,
                                     std::vector<Traits> passing) {
  const std::vector<Condition> candidates = conditions_met_by_all(failing, passing);
  const auto passing_that_meet = [&](const Condition& condition) {
    return std::ranges::count_if(passing, [&](const Traits& t) { return condition.holds(t); });
  };
  // Every trait had its chance to be shared, not only those that turned out to be.
  constexpr double kTraitsTried = 60;
  std::vector<Condition> chosen;
  while (!candidates.empty() && !passing.empty()) {
    const Condition& best = *std::ranges::min_element(candidates, {}, passing_that_meet);
    const double chance =
        chance_of(std::ssize(failing), passing_that_meet(best), std::ssize(passing));
    if (chance * kTraitsTried > kFalseLead) break;
    chosen.push_back(best);
    std::erase_if(passing, [&](const Traits& traits) { return !best.holds(traits); });
  }
  return chosen;
}

}  // namespace backcheck::harness
