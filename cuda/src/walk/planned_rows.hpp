// A pattern in one order, as the planned kernel walks it.
#pragma once

#include <array>

#include "common/sizes.hpp"
#include "walk/value_routes.hpp"

namespace backcheck::gpu {

struct alignas(16) RowTask {
  int row;
  int begin;
  int count;
};

/// Class c holds the rows of more than 2^(c - 1) and at most 2^c entries, and class 0 the short
/// ones.
inline constexpr int kRowClasses = 32;
using RowCensus = std::array<int, kRowClasses>;

/// A pattern in one order.
struct WalkSizes {
  int entries = 0;
  int rows = 0;
  int neighbor_rows = 0;
  bool is_permuted = true;       ///< this may not be the order in which its values are stored
  bool wraps_neighbors = false;  ///< they are taken modulo `neighbor_rows`
};

/// What a plan knows of its whole pattern, and of its device.
struct PlanStatistics {
  /// It is large, and its rows have their entries all over the columns.
  bool is_scattered = false;
  int multiprocessors = 0;
  bool masks_short_rows = false;
};

struct PlannedRows {
  RowTask* tasks = nullptr;  ///< [row_count], the longest class first
  int* neighbors = nullptr;  ///< [entry_count]
  int* stored_at = nullptr;  ///< [entry_count]; null if this is the stored order
  ValueRoutes routes;        ///< empty where they would not gain
  int entry_count = 0;
  int row_count = 0;
  RowCensus census{};
  bool gathers_far = true;  ///< most entries' neighbours are far from those walked just before
  /// 1 where the two arrays interleave, as the links of SortedEdges.
  int index_shift = 0;
  /// [entry_count], in an order that the gradient of an extreme walks: see winners.hpp.
  std::uint8_t* ranks = nullptr;

  static PlannedRows carve(Carver& memory, const WalkSizes& sizes);
  /// It reads the links of `edges`, which must last as long.
  static PlannedRows over(const SortedEdges& edges, Carver& memory);
};

struct PlanCounters {
  int long_rows[kRowClasses];  // NOLINT(modernize-avoid-c-arrays): written on the device
  int jumps;                   ///< entries whose neighbour is far from that of one a little earlier
  int unmasked;                ///< entries that have no rank
  int moved;                   ///< nonzero unless the entries are in stored order
  int far;                     ///< entries that are walked long before or after the one stored next
};

struct PlanningScratch {
  int* span_counts;
  SortScratch sort;

  static PlanningScratch carve(Carver& memory, const WalkSizes& sizes);
};

/// Fills the arrays of `planned` but for its routes, and counts into `counters`, which start as
/// zeros on the device. There is at least one entry. It returns whether routes are worth building;
/// only a large pattern waits for the stream to see. `transposed` is for `ranks`.
bool plan_rows(const SortedEdges& entries, PlannedRows& planned, const PlanningScratch& scratch,
               PlanCounters* counters, cudaStream_t stream, const SortedEdges& transposed = {});

/// Takes the census, and drops the arrays that the counters show not to be needed.
void adopt(PlannedRows& planned, const PlanCounters& counters);

}  // namespace backcheck::gpu
