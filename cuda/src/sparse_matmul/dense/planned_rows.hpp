// A pattern in one order, as the planned kernel walks it.
#pragma once

#include <array>

#include "common/sizes.hpp"
#include "sparse_matmul/dense/value_routes.hpp"
#include "sparse_matmul/entries.hpp"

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

struct PlannedRows {
  RowTask* tasks = nullptr;  ///< [row_count], the longest class first
  int* neighbors = nullptr;  ///< [entry_count]
  int* stored_at = nullptr;  ///< [entry_count]; null if this is the stored order
  ValueRoutes routes;        ///< empty where they would not gain
  int entry_count = 0;
  int row_count = 0;
  RowCensus census{};

  static PlannedRows carve(Carver& memory, const SparsePattern& pattern, EntryOrder order);
};

struct PlanCounters {
  int long_rows[kRowClasses];  // NOLINT(modernize-avoid-c-arrays): written on the device
  int moved;                   ///< nonzero unless the entries are in stored order
  int far;                     ///< entries that are walked long before or after the one stored next
};

struct PlanningScratch {
  SortedEdges entries;
  SortedEdges rows;
  SortScratch sort;

  static PlanningScratch carve(Carver& memory, const SparsePattern& pattern, EntryOrder order);
};

/// Fills the arrays of `planned` but for its routes, and counts into `counters`, which start as
/// zeros on the device. There is at least one entry.
void plan_rows(const SparsePattern& pattern, EntryOrder order, const PlannedRows& planned,
               const PlanningScratch& scratch, PlanCounters* counters, cudaStream_t stream);

/// Takes the census, and drops the arrays that the counters show not to be needed.
void adopt(PlannedRows& planned, const PlanCounters& counters);

}  // namespace backcheck::gpu
