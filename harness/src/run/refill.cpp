#include "run/refill.hpp"

#include <algorithm>

namespace backcheck::harness {

void Refill::add(const Case& c, const Examination& examination) {
  if (examination.is_extra) return;
  judged_ += examination.is_spent ? 1 : examination.tally.cases;
  if (examination.is_spent || examination.tally.cases > 0) return;
  ++passed_over_;
  wasted_values_ += c.input_elements();
}

std::int64_t Refill::missing_in_time(std::int64_t budget) const {
  constexpr std::int64_t kEnough = 200;
  return std::max<std::int64_t>(std::min({budget, passed_over_, kEnough}) - judged_, 0);
}

bool Refill::is_worth_a_round(std::int64_t budget) const {
  constexpr std::int64_t kLeastTries = 500;
  constexpr std::int64_t kTriesForEachCase = 50;
  if (judged_ == 0) return passed_over_ < kLeastTries && wasted_values_ < 1 << 24;
  return passed_over_ < kTriesForEachCase * (budget + kLeastTries / 10) && wasted_values_ < 1 << 30;
}

VerifyOptions narrowed(const Operator& op, VerifyOptions options,
                       const reports::Verification& so_far) {
  constexpr std::int64_t kEnoughToTell = 50;
  // Other constraints would give other shapes, each to be compiled.
  if (so_far.total().cases < kEnoughToTell || options.most_shapes > 0) return options;
  reports::Coverage judged;
  options.dtypes.clear();
  for (const auto& [dtype, coverage] : so_far.judged) {
    options.dtypes.push_back(parse_dtype(dtype));
    judged += coverage;
  }
  for (const Setting& setting : op.settings) {
    const auto values = judged.settings.find(setting.name);
    const bool is_discrete = setting.domain == Domain::names || setting.domain == Domain::flag;
    const std::size_t all = setting.domain == Domain::flag ? 2 : setting.choices.size();
    if (!is_discrete || values == judged.settings.end() || values->second.size() == all) continue;
    // A saved case may have had a value that the user has ruled out.
    if (!options.where.clauses().contains(setting.name))
      options.where.set(setting.name, values->second);
  }
  return options;
}

}  // namespace backcheck::harness
