#pragma once

#include <backcheck/harness/registry.hpp>

namespace backcheck::properties {

/// Every operator that backcheck ships, with its implementations.
harness::Registry builtin_registry();

}  // namespace backcheck::properties
