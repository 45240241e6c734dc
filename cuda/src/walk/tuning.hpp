// Tuning of the planned walk, as plain data. Measured on an H100.
#pragma once

#include <algorithm>
#include <cstdint>

namespace backcheck::gpu::walk_tuning {

/// The entries that one group walks, its chain, are as many as keep about this many octets busy.
inline constexpr int kBusyOctets = 16384;
inline constexpr int kMinChainLog2 = 3;
inline constexpr int kMaxChainLog2 = 9;

/// Rows up to a chain long, and at most this long, stay near their neighbours in the schedule.
inline constexpr int kMaxShortRowLog2 = 6;
/// They are sorted by length only within windows of this many rows.
inline constexpr int kWindowRowsLog2 = 9;

/// A longer chain, up to this, costs less than the kernel that joins rows across blocks.
inline constexpr int kMaxUnsplitChainLog2 = 5;
inline constexpr int kMinSplitChainLog2 = 4;

/// This many rows gain more from many warps, with several rows each, than from deep gathers.
inline constexpr int kManyRows = 1 << 16;
/// So do this many, if they are this short on average and a tile is two packets a lane.
inline constexpr int kSomeRows = 1 << 12;
inline constexpr int kShortAverage = 16;
/// With many rows and narrow packets, a lane holds this many, so that a warp still takes several
/// rows.
constexpr int narrow_lane_packets(int packet) { return packet == 1 ? 8 : 4; }

/// Fewer rows, this long on average, give a lane two packets, which halves the shuffles of a dot.
inline constexpr int kLongAverage = 32;

/// A chain is doubled if that leaves about one wave of blocks: this many eighths of one, or fewer
/// where the chain is long and a second wave costs more.
inline constexpr int kWaveEighths = 12;
inline constexpr int kLongChainWaveEighths = 9;
inline constexpr int kLongChainLog2 = 7;

/// A gathered matrix past what L2 holds goes a few cache lines of columns at a time, if its rows
/// are gathered from all over. Dots and narrow packets pay more for each tile, and need many uses
/// of each row. Masks need a few.
inline constexpr std::int64_t kCachedBytes = 30 << 20;
inline constexpr int kFewUses = 8;
inline constexpr int kManyUses = 32;
/// An entry jumps if its neighbour is over so many rows from that of the one so many entries back.
/// That is a prime, so that in rows of one length it is at another place.
inline constexpr int kNearRows = 2048;
inline constexpr int kJumpEntries = 1021;

/// From so many entries on, tiles that would be emptier than this are cut narrower.
inline constexpr int kMinEntriesToFill = 1 << 18;
inline constexpr double kLeastFilled = 0.62;

/// A kernel's registers go to gathers in flight, or in a lean one to more blocks.
struct KernelTuning {
  int batch;  ///< entries whose gathers are in flight
  int min_blocks;

  static constexpr KernelTuning of(int element_bytes, int packet, int lane_packets, bool is_lean) {
    // A load takes a whole register.
    const int loaded_bytes = std::max(element_bytes * packet, 4) * lane_packets;
    const int summed_bytes = std::max(element_bytes, 4) * packet * lane_packets;
    if (is_lean)
      return {std::min(64 / loaded_bytes, 8), summed_bytes <= 16 ? 5 : summed_bytes <= 32 ? 4 : 3};
    if (summed_bytes > 32) return {4, 2};
    return {8, summed_bytes <= 16 ? 4 : loaded_bytes <= 16 ? 3 : 2};
  }
};

/// In a min or max, the blocks on a multiprocessor. A forward with no winners has one more, and a
/// gradient with weights one fewer.
inline constexpr int kExtremeBlocks = 4;
/// Short rows are masked (see winners.hpp) unless more of the entries than this are in long ones.
inline constexpr double kMostUnmaskedShare = 0.5;

/// A pattern with an entry in at least one of so many places has rows that share most neighbours.
inline constexpr int kMostPlacesToShare = 128;
/// If that leaves this many blocks, each takes one narrow tile of many rows, so that L1 serves
/// them. With half as many, a call from a cold cache loses 17% by it.
inline constexpr int kMinSharingBlocks = 512;

/// Arrays up to this size are fetched into L2 as the kernel starts, by this many blocks.
/// Arrays of 8 MiB lose up to 13% by it.
inline constexpr std::int64_t kMaxWarmBytes = 2 << 20;
inline constexpr int kWarmBlocks = 128;

/// Scattered values are routed (see value_routes.hpp) from this many on.
inline constexpr int kMinRoutedEntries = 1 << 22;
inline constexpr int kTileEntriesLog2 = 13;
/// Values are scattered if most are walked farther than this from the one stored next, so that L2
/// has lost their sector.
inline constexpr int kNearEntries = 1 << 17;

}  // namespace backcheck::gpu::walk_tuning
