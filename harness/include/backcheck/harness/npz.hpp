// NumPy's .npz archives.
#pragma once

#include <filesystem>
#include <variant>

#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {

/// Booleans and the integer types that we lack are widened; a list of texts is joined by commas.
using Array = std::variant<Tensor, std::string>;
using Arrays = ByName<Array>;

/// Stored or compressed, in either byte order and either memory order. Throws InvalidArgument.
Arrays read_npz(const std::filesystem::path& path);

/// Writes all or nothing. NumPy has no bfloat16, so that is written as float32.
void write_npz(const std::filesystem::path& path, const Arrays& arrays);

}  // namespace backcheck::harness
