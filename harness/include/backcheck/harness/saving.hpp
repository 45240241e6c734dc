// Keeps a case, and says how to come back to it.
#pragma once

#include <filesystem>

#include <backcheck/harness/registry.hpp>

namespace backcheck::harness {

/// Returns the file, which is named by its contents so that one case never replaces another.
std::string save_case(const std::filesystem::path& folder, const Operator& op,
                      const Implementation& implementation, const Case& c);

/// The words and the flags that bring the kernel, for a shell. Empty for a closure, which no other
/// process can call.
std::string command_for(const Implementation& implementation, std::vector<std::string> words);

}  // namespace backcheck::harness
