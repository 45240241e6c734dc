#include "run/guards.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backcheck::harness {

std::size_t guard_bytes(std::size_t buffer_bytes) {
  return std::clamp<std::size_t>(buffer_bytes / kBufferAlignment, 2, 64) * kBufferAlignment;
}

std::size_t offset_of(const Job& job, std::string_view buffer, std::size_t element_bytes) {
  if (job.conditions.misalignment == 0) return 0;
  Draw draw(job.conditions.misalignment, buffer);
  return std::max(element_bytes, job.alignment) * (draw.below(3) == 0 ? 1 + draw.below(3) : 0);
}

Finding write_past_the_end(std::string_view buffer, std::size_t distance) {
  return {kGuardCheck, fmt::format("a write {} bytes past the end of {}", distance, buffer)};
}

Finding write_before_the_start(std::string_view buffer, std::size_t distance) {
  return {kGuardCheck,
          fmt::format("a write {} bytes before the start of {}", distance + 1, buffer)};
}

Finding input_written(std::string_view input,
                      const std::optional<std::vector<std::int64_t>>& index) {
  const std::string place = index ? fmt::format("[{}]", fmt::join(*index, ", ")) : "";
  return {kInputsCheck, fmt::format("the input {}{} was written", input, place)};
}

}  // namespace backcheck::harness
