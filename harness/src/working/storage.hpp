// Between the oracle's numbers and the tensors that a kernel sees, on a pool's device.
#pragma once

#include <backcheck/harness/judge.hpp>
#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::harness {

/// Writes the numbers in their own type, which holds each exactly.
void store(DevicePool& pool, const Numbers& numbers, std::byte* to);

/// Where a search on the device leaves the least position that it found.
using Slot = unsigned long long;
inline constexpr Slot kNothingFound = ~Slot{0};

/// Finds an element of `stored` that `store` did not write.
void find_changed(DevicePool& pool, const Numbers& numbers, const std::byte* stored, Slot* slot);
/// Finds a byte that is not `guard`, counting from `first` in steps of 1 or -1.
void find_overwritten(DevicePool& pool, const std::byte* first, std::int64_t step,
                      std::int64_t count, std::byte guard, Slot* slot);

/// As `judge`, and adds the output's bits to `digest`. Waits for the stream.
std::optional<Finding> judge_sums(DevicePool& pool, const std::string& name,
                                  const ExpectedSums& expected, const std::byte* got,
                                  const Arithmetic& arithmetic, std::byte poison, Tally& tally,
                                  std::uint64_t& digest);

}  // namespace backcheck::harness
