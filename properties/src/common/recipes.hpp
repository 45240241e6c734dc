// What the families' cases at working sizes are described with.
#pragma once

#include <backcheck/harness/working_sizes.hpp>

#include "common/description.hpp"

namespace backcheck::properties {

/// The choice among `kValueSets`, or among the first `count`.
Setting values_choice(std::size_t count = kValueSets.size());
/// The choice of how edges or entries fall on rows.
Setting spread_choice(std::string name);

inline double size_in(const Case& c, const std::string& name) {
  return static_cast<double>(c.recipe.value().sizes.at(name));
}

inline Case recipe_case(DType dtype, ByName<std::int64_t> sizes, ByName<std::string> choices,
                        Attributes attributes, std::vector<std::string> outputs) {
  return {.dtype = dtype,
          .attributes = std::move(attributes),
          .outputs = std::move(outputs),
          .recipe = Recipe{.sizes = std::move(sizes), .choices = std::move(choices)}};
}

/// Splits a size in two factors, the first of which is at most 8 and is 1 only if it must be.
std::array<std::int64_t, 2> factors_of_size(std::int64_t size);

/// Gives the operator its recipes. `classify` takes a case that has its inputs.
void add_working_sizes(Operator& op, WorkingSizes working,
                       const std::function<Classes(const Case&)>& classify);

}  // namespace backcheck::properties
