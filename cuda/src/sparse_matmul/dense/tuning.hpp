// When a product is faster with its pattern made dense, as plain data. The rates are an H100's.
#pragma once

#include <cstdint>

namespace backcheck::gpu::dense_tuning {

/// No pattern with more places than this for each entry is made dense.
inline constexpr std::int64_t kMostPlacesPerEntry = 128;
/// Nor is one with a longer side, of which a block would read a row's entries many times.
inline constexpr std::int64_t kLongestSide = 1 << 16;

/// Bytes that the walk gathers in a second, from cache, and what sums and dots cost together.
inline constexpr double kGatherRate = 15e12;
inline constexpr double kBothOutputs = 1.8;
inline constexpr double kNarrowGatherRate = 9e12;  ///< of the 16-bit types
inline constexpr double kNarrowBothOutputs = 1.7;

/// Multiplications and additions in a second. A narrower product takes as long as one this wide.
inline constexpr double kTensorCoreRate = 750e12;
inline constexpr double kFmaRate = 50e12;
inline constexpr double kLeastWidth = 128;
inline constexpr double kMemoryRate = 4e12;  ///< partly from L2
/// The launches around each product. They take longer still on the host, so a call must gain more.
inline constexpr double kFixedSeconds = 6e-6;
inline constexpr double kLeastGainSeconds = 10e-6;

}  // namespace backcheck::gpu::dense_tuning
