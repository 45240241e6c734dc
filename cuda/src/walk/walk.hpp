// What the planned kernel is given.
#pragma once

#include "walk/schedule.hpp"

namespace backcheck::gpu {

struct WarmRange {
  const char* data;
  int bytes;
};

inline constexpr int kWarmRanges = 5;

struct Walk {
  Product product;
  WalkShape shape;
  const RowTask* tasks;
  const int* neighbors;
  const int* stored_at;  ///< where each entry's weight and dot are; null for its own position
  int index_shift;       ///< see PlannedRows
  int neighbor_limit;    ///< if not 0, neighbours are taken modulo this
  void* partial_sums;    ///< [blocks of split rows, width] totals
  void* partial_dots;    ///< [entries] accumulators, with more than one tile
  /// Fetched into L2 at the start, so that each load of a small problem waits for DRAM only once.
  WarmRange warm[kWarmRanges];  // NOLINT(modernize-avoid-c-arrays): read on the device
  Schedule schedule;
  int first_tile;  ///< this launch's tiles
  int end_tile;
  const std::uint8_t* ranks;  ///< see PlannedRows
};

void launch_wide_walk(const Walk& walk, LaunchChain& chain);
void launch_narrow_walk(const Walk& walk, LaunchChain& chain);
void launch_extreme_walk(const Walk& walk, LaunchChain& chain);
void launch_winning_walk(const Walk& walk, LaunchChain& chain);

}  // namespace backcheck::gpu
