#pragma once

#include <iosfwd>

#include <backcheck/harness/case_file.hpp>

namespace backcheck::harness {

/// Reads a file as whichever it is. A pattern that `read_pattern` would refuse for its many empty
/// rows is given all the same, with the reason among its assumptions. Throws InvalidArgument.
std::variant<Pattern, SavedCase> read_pattern_or_case(const std::filesystem::path& path,
                                                      const Registry& registry);

/// What a file was read as, and all that was assumed, for whoever makes cases on it.
std::string describe_reading(const std::filesystem::path& path, const Pattern& pattern);

/// `read_pattern`, which writes that description to `out` the first time that it reads a file.
Pattern read_pattern_aloud(const std::filesystem::path& path, std::ostream& out);

}  // namespace backcheck::harness
