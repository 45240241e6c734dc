#pragma once

#include <set>
#include <span>

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

struct NamedRecord {
  std::string name;  ///< for messages
  Record record;
};

/// The record that one run would have written: shards are summed, and other results are listed
/// together. A missing shard becomes a gap. Throws std::invalid_argument for parts that are not of
/// one run. There is at least one part.
Record merge(std::span<const NamedRecord> parts);

/// The names of what a record verified, audited and timed.
std::set<std::string> subjects_of(const Record& record);

}  // namespace backcheck::reports
