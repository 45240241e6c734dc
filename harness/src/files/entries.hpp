// The body of a text file, parsed a block to a thread and put together in order.
#pragma once

#include <functional>

#include <backcheck/harness/pattern.hpp>

#include "files/text_file.hpp"

namespace backcheck::harness {

/// What one block holds.
struct Batch {
  Pattern entries;
  std::int64_t stored = 0;  ///< entries as the file counts them, without their mirrors
  Fields names;             ///< of ends that have no numbers yet
};

struct EntryFormat {
  std::int64_t most_stored;
  /// Fills an empty batch from all of the lines, and throws at any entry past the `room` given.
  /// Many threads call it at once.
  std::function<void(Lines&, std::int64_t room, Batch&)> parse;
  /// Sees each batch alone and in order, before it joins the pattern. Optional.
  std::function<void(Batch&)> finish{};
};

/// Adds the rest of the file to the pattern, leaves the file on its last line, and returns how many
/// entries were stored. Of several errors, it throws the earliest.
std::int64_t read_entries(TextFile& file, const EntryFormat& format, Pattern& pattern);

}  // namespace backcheck::harness
