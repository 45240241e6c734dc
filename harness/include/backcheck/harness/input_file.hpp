#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace backcheck::harness {

/// The whole of a text file in UTF-8, however docs/files.md allows it to be saved. Throws
/// InvalidArgument, which names the file.
std::string read_whole_text(const std::filesystem::path& path, std::int64_t most_mebibytes);

/// Throws InvalidArgument, which says what the file is but not its name, unless it opens as .npz.
void require_archive(const std::filesystem::path& path);

}  // namespace backcheck::harness
