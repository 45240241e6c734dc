#pragma once

#include <backcheck/harness/case_file.hpp>

namespace backcheck::harness {

/// Reads a file as whichever it is. A pattern that `read_pattern` would refuse for its many empty
/// rows is given all the same, with the reason among its assumptions. Throws InvalidArgument.
std::variant<Pattern, SavedCase> read_pattern_or_case(const std::filesystem::path& path,
                                                      const Registry& registry);

}  // namespace backcheck::harness
