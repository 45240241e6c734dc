// Draws the sizes and attributes of a case, within the signature's constraints.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/harness/signature_cases.hpp>

namespace backcheck::harness {
namespace {

using Size = std::int64_t;
using Rules = std::vector<const Expression*>;

constexpr std::array<Size, 10> kSmall{1, 1, 2, 2, 3, 3, 4, 5, 7, 8};
constexpr std::array<Size, 14> kPrimes{11,  13,  17,  37,  61,   97,   131,
                                       251, 389, 521, 769, 1031, 2053, 4099};
constexpr std::array<Size, 13> kRound{6, 12, 24, 48, 80, 96, 100, 192, 320, 768, 1000, 1536, 3000};
/// How far from its aim a size is looked for.
constexpr Size kReach = 1100;
constexpr int kAttempts = 60;
constexpr Size kSecondCeiling = 260;

bool all_hold(const Rules& rules, const Scalars& scalars) {
  return std::ranges::all_of(rules, [&](const Expression* rule) { return rule->holds(scalars); });
}

bool knows(const Scalars& scalars, const Expression& expression) {
  return std::ranges::all_of(expression.names(),
                             [&](const auto& name) { return scalars.contains(name); });
}

bool can_be_drawn(const Signature& signature, const std::string& name, const Scalars& scalars) {
  if (const auto real = signature.reals.find(name); real != signature.reals.end()) {
    return knows(scalars, real->second.low) && knows(scalars, real->second.high);
  }
  const auto choice = signature.choices.find(name);
  return choice == signature.choices.end() ||
         std::ranges::all_of(choice->second,
                             [&](const auto& value) { return knows(scalars, value); });
}

/// Nothing for a size that is free.
std::optional<std::vector<Scalar>> listed_candidates(const Signature& signature,
                                                     const std::string& name, const Scalar& aim,
                                                     const Scalars& scalars) {
  const auto fixed = signature.fixed.find(name);
  std::vector<Scalar> values;
  if (fixed != signature.fixed.end()) values = fixed->second;
  if (const auto real = signature.reals.find(name); real != signature.reals.end()) {
    const auto [low, high] = real->second.reals(scalars);
    const auto* wanted = std::get_if<double>(&aim);
    if (values.empty())
      values = {std::min(std::max(wanted != nullptr ? *wanted : 1, low), high), low, high};
    std::erase_if(values, [&](const Scalar& v) {
      return !(low <= std::get<double>(v) && std::get<double>(v) <= high);
    });
  } else if (values.empty()) {
    if (!signature.choices.contains(name)) return std::nullopt;
    for (const Expression& choice : signature.choices.at(name)) values.push_back(choice(scalars));
  }
  std::ranges::stable_partition(values, [&](const Scalar& value) { return are_equal(value, aim); });
  return values;
}

/// Puts it among the scalars.
bool solve_for(const Signature& signature, const std::string& name, const Scalar& aim,
               Scalars& scalars) {
  const auto listed = listed_candidates(signature, name, aim, scalars);
  Scalar& value = scalars[name];
  Rules rules;
  std::set<Size> named;
  for (const Expression& rule : signature.constraints) {
    if (!rule.names().contains(name)) continue;
    if (knows(scalars, rule)) rules.push_back(&rule);
    named.insert(rule.integers().begin(), rule.integers().end());
  }
  const auto fits = [&](const Scalar& candidate) {
    value = candidate;
    return all_hold(rules, scalars);
  };
  if (listed) return std::ranges::any_of(*listed, fits);
  const Size least = signature.is_argument(name) ? INT64_MIN : 1;
  const auto fits_near = [&](Size centre, Size reach) {
    for (Size distance = 0; distance < reach && centre < INT64_MAX - reach; ++distance) {
      for (const Size size : {centre - distance, centre + distance}) {
        if (size >= least && fits(size)) return true;
      }
    }
    return false;
  };
  if (fits(aim) || fits_near(std::get<Size>(aim), kReach)) return true;
  // An aim far past a limit is to land on that limit, and not on the other.
  std::vector<Size> centres(named.begin(), named.end());
  std::ranges::stable_sort(centres, {}, [&](Size centre) {
    return std::abs(static_cast<double>(centre) - static_cast<double>(std::get<Size>(aim)));
  });
  return std::ranges::any_of(centres, [&](Size centre) { return fits_near(centre, kReach / 8); });
}

Size draw_awkward_size(Draw& draw, Size ceiling) {
  for (;; ceiling = std::max<Size>(ceiling, 9)) {
    const Size size = draw.chance(0.6)   ? (Size{8} << draw.below(10)) + draw.pick({-1, 0, 1})
                      : draw.chance(0.5) ? draw.pick(kPrimes)
                                         : draw.pick(kRound);
    if (size <= ceiling) return size;
  }
}

/// `ceiling` is 0 but for the sizes that are to be large.
Size draw_aim(const Signature& signature, const std::string& name, Draw& draw, Size ceiling) {
  Rules rules;
  for (const Expression& rule : signature.constraints) {
    if (rule.names().size() == 1 && rule.names().contains(name)) rules.push_back(&rule);
  }
  const auto is_allowed = [&](Size size) { return all_hold(rules, {{name, size}}); };
  std::vector<Size> named;
  bool is_in_a_set = false;
  for (const Expression* rule : rules) {
    is_in_a_set |= rule->text().find('{') != std::string::npos;
    std::ranges::copy_if(rule->integers(), std::back_inserter(named),
                         [&](Size n) { return n > 0 && is_allowed(n); });
  }
  std::ranges::sort(named);
  if (is_in_a_set && !named.empty()) return draw.pick(named);
  if (signature.is_argument(name) && signature.may_be_empty.contains(name) && draw.chance(0.5)) {
    std::vector<Size> near_zero;
    for (Size n = -8; n <= 8; ++n) {
      if (is_allowed(n)) near_zero.push_back(n);
    }
    if (!near_zero.empty()) return draw.pick(near_zero);
  }
  const Size size = ceiling > 0 ? draw_awkward_size(draw, ceiling) : draw.pick(kSmall);
  // Otherwise every case would sit at a lower limit.
  const Size least = named.empty() || named.front() > INT32_MAX ? 0 : named.front();
  return size < least && draw.chance(0.7) ? size + least : size;
}

double draw_real(const Interval& interval, const Scalars& scalars, Draw& draw) {
  const auto [low, high] = interval.reals(scalars);
  if (draw.chance(0.2) && !interval.open_low && !interval.open_high)
    return draw.chance(0.5) ? low : high;
  const double real = low > 0 && !interval.open_low ? low * std::pow(high / low, draw.uniform())
                                                    : std::lerp(low, high, draw.uniform());
  return std::strtod(fmt::format("{:.3g}", real).c_str(), nullptr);
}

/// For one to three sizes, which are to be large. Leading axes are chosen less often.
std::vector<std::pair<std::string, Size>> draw_ceilings(const Signature& signature, Draw& draw,
                                                        Size ceiling) {
  std::set<std::string> inner;
  for (const Operand& input : signature.inputs) {
    for (std::size_t a = std::max<std::size_t>(input.axes.size(), 2) - 2; a < input.axes.size();
         ++a) {
      inner.insert(input.axes[a].names().begin(), input.axes[a].names().end());
    }
  }
  std::map<double, std::string> ranked;
  for (const std::string& name : signature.sizes) {
    if (!signature.fixed.contains(name))
      ranked[draw.uniform() * (inner.contains(name) ? 1 : 3)] = name;
  }
  const std::size_t count = draw.pick({1, 2, 2, 3});
  std::vector<std::pair<std::string, Size>> ceilings;
  for (const auto& [rank, name] : ranked) {
    if (ceilings.size() == count) break;
    ceilings.emplace_back(name, ceilings.empty() ? ceiling : std::min(ceiling, kSecondCeiling));
  }
  return ceilings;
}

}  // namespace

std::optional<Scalars> solve(const Signature& signature, const Scalars& aims,
                             std::vector<std::string> order) {
  for (const Expression& rule : signature.constraints) {
    if (rule.names().empty() && !rule.holds({})) return std::nullopt;
  }
  for (const std::string& name : signature.scalar_names()) {
    if (std::ranges::count(order, name) == 0) order.push_back(name);
  }
  // The others can still give way to these.
  std::ranges::stable_partition(order,
                                [&](const auto& name) { return signature.fixed.contains(name); });
  Scalars scalars;
  while (!order.empty()) {
    const auto next = std::ranges::find_if(
        order, [&](const auto& name) { return can_be_drawn(signature, name, scalars); });
    if (next == order.end()) {
      throw SignatureError(fmt::to_string(fmt::join(order, ", ")),
                           "these are defined by each other");
    }
    try {
      if (!solve_for(signature, *next, aims.contains(*next) ? aims.at(*next) : Size{1}, scalars))
        return std::nullopt;
    } catch (const Undefined&) {
      return std::nullopt;  // such as `D ** -0.5` at 0
    }
    order.erase(next);
  }
  return scalars;
}

std::optional<Scalars> scalars_near(const Signature& signature, Scalars sizes,
                                    const std::vector<std::string>& order, Draw& draw,
                                    std::optional<std::int64_t> turn) {
  const auto in_turn = [&](const auto& values) {
    return turn ? values[*turn % values.size()] : draw.pick(values);
  };
  for (const auto& [name, values] : signature.fixed) sizes[name] = in_turn(values);
  std::optional<Scalars> plain = solve(signature, sizes, order);
  if (!plain || (signature.choices.empty() && signature.reals.empty())) return plain;
  for (const auto& [name, values] : signature.choices) {
    if (!signature.fixed.contains(name)) sizes[name] = in_turn(values)(*plain);
  }
  for (const auto& [name, interval] : signature.reals) {
    if (!signature.fixed.contains(name)) sizes[name] = draw_real(interval, *plain, draw);
  }
  const std::optional<Scalars> drawn = solve(signature, sizes, order);
  return drawn ? drawn : plain;
}

std::optional<Scalars> draw_scalars(const Signature& signature, Draw& draw,
                                    const SizeLimits& limits) {
  const std::vector<std::string> names = signature.scalar_names();
  const std::vector able(signature.may_be_empty.begin(), signature.may_be_empty.end());
  std::vector<std::pair<std::string, Size>> ceilings;
  std::optional<Scalars> smallest;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (attempt % 6 == 0) ceilings = draw_ceilings(signature, draw, limits.ceiling);
    const ByName<Size> by_name(ceilings.begin(), ceilings.end());
    Scalars aims;
    for (const std::string& name : signature.sizes) {
      aims[name] = draw_aim(signature, name, draw, by_name.contains(name) ? by_name.at(name) : 0);
    }
    // Squares have paths of their own.
    if (ceilings.size() > 1 && draw.chance(0.15)) aims[ceilings[0].first] = aims[ceilings[1].first];
    if (limits.is_empty && attempt < kAttempts / 2 && !able.empty())
      aims[draw.pick(able)] = Size{0};
    std::vector<std::string> order;
    for (const Size i : draw.permutation(std::ssize(names))) order.push_back(names[i]);
    auto scalars = scalars_near(signature, aims, order, draw, limits.turn);
    if (!scalars) continue;
    if (signature.elements(*scalars) <= limits.budget) return scalars;
    if (!smallest || signature.elements(*scalars) < signature.elements(*smallest))
      smallest = scalars;
  }
  return smallest;
}

SignatureError no_sizes_error(const Signature& signature) {
  return {signature.text, "found no sizes that meet the constraints; relax them"};
}

}  // namespace backcheck::harness
