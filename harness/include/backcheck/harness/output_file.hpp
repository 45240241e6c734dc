#pragma once

#include <filesystem>
#include <string_view>

namespace backcheck::harness {

/// Leaves the whole of `contents` at `path`, or what was there before. Throws InvalidArgument.
/// A kill can leave PATH.partial-PID beside it, which the next write removes.
void write_whole_file(const std::filesystem::path& path, std::string_view contents);

/// A pipe or a device, such as /dev/stdout, is written to and never replaced.
bool is_stream(const std::filesystem::path& path);

/// Throws now what `write_whole_file` would throw after a long run.
void require_writable(const std::filesystem::path& path);

/// Throws InvalidArgument if writing `output` would replace `other`.
void require_distinct(const std::filesystem::path& output, const std::filesystem::path& other);

}  // namespace backcheck::harness
