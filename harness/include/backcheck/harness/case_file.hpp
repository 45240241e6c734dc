// Saved cases. docs/files.md gives the format.
#pragma once

#include <backcheck/harness/npz.hpp>
#include <backcheck/harness/registry.hpp>

namespace backcheck::harness {

/// Version 2 adds recipes, and 3 Python operators. A case is written as the least that holds it.
inline constexpr std::int64_t kCaseFormatVersion = 3;

struct SavedCase {
  const Operator* op;
  Case c;
  std::string implementation;                   ///< the one that failed on it, if any did
  std::shared_ptr<const Operator> described{};  ///< `op`, if no registry owns it
};

void write_case(const std::filesystem::path& path, const SavedCase& saved);

/// Reads a complete, checked case of `op`. With no `op`, takes the operator that the file names,
/// or else the one whose inputs its arrays match best. It may be a recipe, which `written_out`
/// gives inputs. Throws InvalidArgument.
SavedCase read_case(const std::filesystem::path& path, const Registry& registry,
                    const Operator* op = nullptr);

/// An attribute as the 0-d array that stores it.
Array to_array(const Attribute& attribute);

}  // namespace backcheck::harness
