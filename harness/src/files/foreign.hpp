// Files that no reader here takes: other formats, and what a download leaves in place of data.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace backcheck::harness {

/// What a file that starts so is, and what to do about it; empty if that is not known.
std::string why_foreign(std::string_view start);

/// These throw InvalidArgument, and leave it to the caller to name the file.
void refuse_if_foreign(const std::filesystem::path& path);
/// For the zip archives that are not NumPy's, which a member's name gives away.
void refuse_if_foreign_member(std::string_view name);

/// Fewer if the file is shorter. None from a pipe, since a look would take them from it.
std::string first_bytes(const std::filesystem::path& path, std::size_t count);

}  // namespace backcheck::harness
