#pragma once

#include <cstdint>

namespace backcheck::fuzz {

/// Lets `count` allocations through and fails the next one; none fails if it is negative. Returns
/// what was left of the last count, which is negative once that failure has come.
std::int64_t fail_allocation_after(std::int64_t count);

}  // namespace backcheck::fuzz
