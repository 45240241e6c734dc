#pragma once

#include <backcheck/harness/examiner.hpp>

namespace backcheck::harness {

/// The graph or the sparse patterns of a case.
std::vector<reports::Picture> pictures_of_patterns(const Operator& op, const Case& c);
/// Each output that has wrong elements, with its last axis across.
std::vector<reports::Picture> pictures_of_errors(const Trial& trial);

}  // namespace backcheck::harness
