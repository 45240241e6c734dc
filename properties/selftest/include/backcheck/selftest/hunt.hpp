#pragma once

#include <backcheck/reports/record.hpp>
#include <backcheck/selftest/catalog.hpp>

namespace backcheck::selftest {

/// One run of `verify`, on one thread and without the pinned cases.
struct Hunt {
  reports::Verification verification;
  std::int64_t cases = 0;  ///< up to the first that failed, if any did
  /// The elements of all the shrunk case's inputs, indices too. Absent if none was shrunk.
  std::optional<std::int64_t> shrunk_size;
};

Hunt hunt(const harness::Registry& registry, const Fault& fault, std::uint64_t seed,
          std::int64_t cases, bool shrinks);

/// Each kernel gets other cases from the same seed.
Hunt hunt(const harness::Registry& registry, const CorrectKernel& kernel, std::uint64_t seed,
          std::int64_t cases);

}  // namespace backcheck::selftest
