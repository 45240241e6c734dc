// A detour for small per-edge results, on their way from sorted order to the caller's.
//
// Scattered over more than L2 holds, a write of 2 to 32 bytes costs as much as one of 128. So the
// caller's order is cut into a few buckets, and each edge gets a slot: its bucket, then its place
// in sorted order. A block's results fill a few stretches of slots. A second pass gathers each
// bucket into the caller's order, from a range that L2 does hold. The slots lie in the results'
// own array, shifted by one window, so only that window needs workspace.
#pragma once

#include "common/sizes.hpp"
#include "segments/sorted_edges.hpp"

namespace backcheck::gpu {

/// Part of a plan. Empty for a graph too small to gain.
struct EdgeRoutes {
  int* slot_of_position = nullptr;  ///< [edge_count], in sorted order
  int* slot_of_edge = nullptr;      ///< [edge_count], in the caller's order

  static EdgeRoutes carve(Carver& memory, int edge_count);
};

/// Overwrites `spare`, which is as large as `edges`. Adds to `jumps` the number of edges that are
/// far, in the caller's order, from the one sorted before them.
void build_routes(const SortedEdges& edges, const EdgeRoutes& routes, const SortedEdges& spare,
                  const SortScratch& scratch, unsigned* jumps, cudaStream_t stream);

/// Whether the detour is the faster way for results of this size.
bool gains_from_routing(int edge_count, std::int64_t row_bytes);
/// The edges in a window: whole buckets, as many as fit the workspace that we allow ourselves.
int window_edges(int edge_count, int row_bytes);

/// One call's use of the routes. With no routes, results go straight to their edges.
struct Routing {
  EdgeRoutes routes;
  char* results = nullptr;       ///< [edge_count, row_bytes]
  char* first_window = nullptr;  ///< [window, row_bytes]
  int row_bytes = 0;
  int window = 0;

  __host__ __device__ bool is_used() const { return routes.slot_of_position != nullptr; }

  __host__ __device__ char* at_slot(int slot) const {
    return slot < window ? first_window + std::int64_t{slot} * row_bytes
                         : results + std::int64_t{slot - window} * row_bytes;
  }

  /// The widest move that the rows' size and alignment allow.
  __host__ __device__ int unit_bytes() const {
    return common_alignment(reinterpret_cast<std::uintptr_t>(results) | row_bytes);
  }
};

/// Moves the results from their slots to their edges.
void deliver(const Routing& routing, int edge_count, cudaStream_t stream);

}  // namespace backcheck::gpu
