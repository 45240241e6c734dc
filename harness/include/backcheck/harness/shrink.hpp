#pragma once

#include <chrono>

#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

struct Shrunk {
  Case c;
  std::int64_t steps = 0;
};

/// Walks down the case's shrink tree for as long as a valid child still fails and time remains.
/// It cuts the operator's axes, drops outputs, and simplifies attributes and values. A recipe has
/// its sizes cut, and is written out if it is then small and still fails.
Shrunk shrink(const Operator& op, const Case& failing,
              const std::function<bool(const Case&)>& still_fails, std::chrono::seconds budget);

}  // namespace backcheck::harness
