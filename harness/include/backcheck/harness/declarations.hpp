// What a kernel's author declares, in the words that plugins, Python and suite files share.
#pragma once

#include <backcheck/harness/implementation.hpp>

namespace backcheck::harness {

/// Reads words between commas or blanks: `tf32`, `tensor_cores`, `flush_to_zero`,
/// `rounded_intermediates`, and `accumulator=T` for a type or for `storage`. No word gives the
/// contract's arithmetic. Throws InvalidArgument.
std::function<Arithmetic(DType)> parse_arithmetic(std::string_view words);

/// The same for `zeroed_outputs`, `contiguous`, `one_caller`, `allocates`, `no_capture`,
/// `alignment=BYTES`, `requires=OUTPUT` and `checks_indices`.
Habits parse_habits(std::string_view words);

/// For each habit: the check that it waives, and why.
std::vector<std::string> waivers_of(const Habits& habits);

}  // namespace backcheck::harness
