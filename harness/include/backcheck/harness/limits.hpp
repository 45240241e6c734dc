// What a file may ask for. docs/limits.md states these.
#pragma once

#include <cstdint>
#include <string_view>

#include <backcheck/core/shape.hpp>

namespace backcheck::harness {

struct Case;

inline constexpr std::int64_t kMostFileBytes = std::int64_t{64} << 30;  ///< unpacked
inline constexpr std::int64_t kMostLineBytes = std::int64_t{1} << 20;
inline constexpr std::int64_t kMostSide = (std::int64_t{1} << 31) - 1;  ///< rows or columns
inline constexpr std::int64_t kMostEntries = (std::int64_t{1} << 31) - 1;
inline constexpr std::int64_t kMostArrays = 1024;  ///< in an archive
/// Of an array's header, and of an array that is text.
inline constexpr std::int64_t kMostArrayTextBytes = std::int64_t{1} << 16;

/// A limit that rises with what a file really holds, so that a tiny one cannot ask for much.
struct Allowance {
  static constexpr std::int64_t kGrowth = 100;

  std::int64_t base;

  constexpr std::int64_t given(std::int64_t held) const { return base + kGrowth * held; }
};

inline constexpr Allowance kUnpackedText{std::int64_t{32} << 20};     ///< given the packed bytes
inline constexpr Allowance kUnpackedArrays{std::int64_t{128} << 20};  ///< likewise
inline constexpr Allowance kInputSide{std::int64_t{1} << 22};         ///< given the entries
inline constexpr Allowance kCaseElements{std::int64_t{1} << 26};  ///< given the inputs' elements

/// Throws InvalidArgument if the case implies a tensor past kCaseElements. A side of 0 counts as 1,
/// since the other sides are still walked.
void require_within_limit(const Case& c, std::string_view name, const Shape& shape);

}  // namespace backcheck::harness
