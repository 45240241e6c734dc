// NumPy's .npy files. What reads throws InvalidArgument, and leaves it to `naming` to name the
// file.
#pragma once

#include <functional>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/npz.hpp>

namespace backcheck::harness {

/// Fills the span with the next bytes, or throws.
using ByteSource = std::function<void(std::span<std::byte>)>;

/// `size` is that of the whole .npy.
Array read_npy(const ByteSource& source, std::uint64_t size);
Array read_npy(const std::filesystem::path& path);
std::string format_npy(const Array& array);

/// Whether the file's name ends so, in any case, or it is a regular file that starts so.
bool has_ending_or_start(const std::filesystem::path& path, std::string_view ending,
                         std::string_view start);
bool is_npy(const std::filesystem::path& path);

/// Throws InvalidArgument for text.
Tensor numbers_of(std::string_view name, Array array);
std::vector<double> reals_of(const Tensor& tensor);

/// Puts the file's name before any InvalidArgument that `read` throws.
template <class Read>
auto naming(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(path.string() + ": " + error.what());
  }
}

}  // namespace backcheck::harness
