#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace backcheck {

enum class DType : std::uint8_t { float64, float32, float16, bfloat16, int32, int64 };

constexpr std::size_t size_of(DType dtype) {
  if (dtype == DType::float16 || dtype == DType::bfloat16) return 2;
  return dtype == DType::float32 || dtype == DType::int32 ? 4 : 8;
}

constexpr bool is_integer(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }

std::string_view name_of(DType dtype);

/// Reads a name in any letter case. Throws InvalidArgument.
DType parse_dtype(std::string_view name);

}  // namespace backcheck
