#include "common/recipes.hpp"

namespace backcheck::properties {

Setting values_choice(std::size_t count) {
  Setting setting = Setting::one_of("values", {});
  for (const ValueSet& set : std::span(kValueSets).first(count))
    setting.choices.emplace_back(set.name);
  return setting;
}

Setting spread_choice(std::string name) {
  return Setting::one_of(std::move(name), {"uniform", "equal runs", "power law", "hub"});
}

std::array<std::int64_t, 2> factors_of_size(std::int64_t size) {
  std::int64_t first = 8;
  while (first > 1 && (size % first != 0 || first == size)) --first;
  return {first, size / first};
}

void add_working_sizes(Operator& op, WorkingSizes working,
                       const std::function<Classes(const Case&)>& classify) {
  working.classify = classify;
  op.working = std::make_shared<const WorkingSizes>(std::move(working));
  op.classes.emplace_back(kWorkingSizesClass);
}

}  // namespace backcheck::properties
