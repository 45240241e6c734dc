#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace backcheck::harness {

/// The cores that this process may use.
int available_cores();

/// The bytes that this process may still take: what the machine has free, within what the limits of
/// its cgroup and of every one above leave. `root` is the folder that holds proc and sys.
std::int64_t available_memory(const std::string& root = "");

/// Calls `body` with 0, 1, 2 and so on from `jobs` threads, until a call returns false or throws.
/// Every number below one that was begun is finished. Rethrows the first exception.
void for_each_until(int jobs, const std::function<bool(std::int64_t)>& body);

/// Calls `body(first, end)` for each stretch of so many numbers below `count`, on all cores.
void for_stretches(std::int64_t count, std::int64_t stretch,
                   const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace backcheck::harness
