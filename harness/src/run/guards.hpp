// What the two ways of laying out a call's buffers have in common.
#pragma once

#include "run/job.hpp"

namespace backcheck::harness {

inline constexpr std::size_t kBufferAlignment = 256;

/// Larger buffers get wider guards, since their kernels stray in larger steps.
std::size_t guard_bytes(std::size_t buffer_bytes);
/// How far past its alignment the job puts this buffer.
std::size_t offset_of(const Job& job, std::string_view buffer, std::size_t element_bytes);

/// `distance` is 0 for the byte next to the buffer.
Finding write_past_the_end(std::string_view buffer, std::size_t distance);
Finding write_before_the_start(std::string_view buffer, std::size_t distance);
/// With no `index`, the input as a whole is named.
Finding input_written(std::string_view input,
                      const std::optional<std::vector<std::int64_t>>& index);

}  // namespace backcheck::harness
