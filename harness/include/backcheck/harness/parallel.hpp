#pragma once

#include <cstdint>
#include <functional>

namespace backcheck::harness {

/// The cores that this process may use.
int available_cores();

/// Calls `body` with 0, 1, 2 and so on from `jobs` threads, until a call returns false or throws.
/// Every number below one that was begun is finished. Rethrows the first exception.
void for_each_until(int jobs, const std::function<bool(std::int64_t)>& body);

}  // namespace backcheck::harness
