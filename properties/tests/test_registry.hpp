#pragma once

#include <backcheck/harness/registry.hpp>

namespace backcheck::properties {

/// The built-in operators, with selftest's kernels and the mocks. Workers build it too.
const harness::Registry& test_registry();

void add_mocks(harness::Registry& registry);

}  // namespace backcheck::properties
