// A kernel that says it checks its indices gets some that are out of range.
#include <limits>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/error.hpp>

#include "judge/probe.hpp"

namespace backcheck::harness {
namespace {

bool is_refused(const Operator& op, Case c, const BadIndex& bad) {
  c.inputs.at(bad.input).set(bad.position, static_cast<Wide>(bad.value));
  try {
    op.complete(c);
  } catch (const InvalidArgument& error) {
    // An index in range may only be at odds with what the forward saved.
    return std::string_view(error.what()).starts_with(bad.input);
  }
  return false;
}

/// Below the range, just past it, and one whose low 32 bits are in it.
std::vector<BadIndex> bad_indices(const Operator& op, const Case& c, const std::string& name) {
  const Tensor& input = c.input(name);
  const std::int64_t position = Draw(c.check_seed, name).below(input.size());
  const auto right = static_cast<std::int64_t>(input.get(position));
  std::int64_t last_taken = right;
  std::int64_t first_refused = std::numeric_limits<std::int32_t>::max();
  while (first_refused - last_taken > 1) {
    const std::int64_t middle = (last_taken + first_refused) / 2;
    (is_refused(op, c, {name, position, middle}) ? first_refused : last_taken) = middle;
  }
  std::vector<BadIndex> all{{name, position, -1}, {name, position, first_refused}};
  if (input.dtype() == DType::int64)
    all.push_back({name, position, right + (std::int64_t{1} << 32)});
  std::erase_if(all, [&](const BadIndex& bad) { return !is_refused(op, c, bad); });
  return all;
}

/// What is wrong with this answer to a bad index in `name`; empty if nothing is.
std::string complaint_about(const Outcome& outcome, const std::string& name) {
  if (!outcome.misconduct && !outcome.declined) return "the call ended with no error";
  const Finding said =
      outcome.misconduct.value_or(Finding{kErrorCheck, outcome.declined.value_or("")});
  // On a shared card the wait may report a launch failure, but the driver still prints the claim.
  const bool has_asserted = said.check == kRuinedContextCheck &&
                            detail::lower_case(said.message).find("assert") != std::string::npos;
  if (said.check != kErrorCheck && !has_asserted) return said.check + ": " + said.message;
  // A plan does not know which argument its pattern will be.
  const std::string part = name.substr(name.find('.') + 1);
  std::istringstream lines(said.message);
  for (std::string line; std::getline(lines, line);) {
    // A traceback indents the source that it quotes.
    if (!line.starts_with(' ') && line.find(part) != std::string::npos) return "";
  }
  return fmt::format("the error does not name {}: {}", part, said.message);
}

}  // namespace

ProbeResult check_bad_indices(const Implementation& implementation, const ProbeContext& context) {
  // An assertion on a GPU would end the caller's own context.
  if (implementation.device == DeviceKind::cuda && implementation.hosting.in_process) return {};
  const Case& c = context.first.c;
  ProbeResult result;
  for (const InputSpec& input : context.op.inputs) {
    const auto found = c.inputs.find(input.name);
    if (input.kind != InputKind::index || found == c.inputs.end() || found->second.size() == 0) {
      continue;
    }
    for (const BadIndex& bad : bad_indices(context.op, c, input.name)) {
      Conditions conditions = context.conditions;
      conditions.bad_index = bad;
      const std::string complaint =
          complaint_about(context.runner.run(context.op, c, conditions), input.name);
      result.applied = true;
      if (complaint.empty()) continue;
      const auto index = unravel(bad.position, found->second.shape());
      return {true,
              Finding{kBadIndicesCheck, fmt::format("with {}[{}] set to {}, {}", input.name,
                                                    fmt::join(index, ", "), bad.value, complaint)}};
    }
  }
  return result;
}

}  // namespace backcheck::harness
