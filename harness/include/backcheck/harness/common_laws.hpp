// Laws that hold for many operators.
#pragma once

#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

/// A gradient is linear in its cotangent, wherever `holds` says so, or else always.
Law linearity_law(const std::string& cotangent, std::function<bool(const Case&)> holds = {});

/// Asking for fewer outputs leaves the others as they were. `required` ones are always asked for.
Law subset_law(const std::vector<std::string>& required = {});

}  // namespace backcheck::harness
