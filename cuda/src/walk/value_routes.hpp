// A detour for values that are walked in another order than they are stored in.
//
// Scattered over more than L2 holds, each load or store of one value moves a whole sector to or
// from DRAM. So the walk keeps its values in its own order. Both orders are cut into tiles, and the
// way from either to the other is two passes through shared memory, whose stores are all coalesced:
// one sorts each tile by the tile that its values go to, and one collects each tile from those
// runs. Letting the walk write into the sorted tiles would save a pass, and cost half as much again
// in scattered stores. The buckets of segments/edge_routes.hpp make a backward with one weight an
// edge 8 to 78% slower than this; but for results of several values they need no second array.
#pragma once

#include <backcheck/core/dtype.hpp>

#include "common/launch_chain.hpp"
#include "segments/sorted_edges.hpp"

namespace backcheck::gpu {

/// One of the two orders. A slot is a place in a sorted tile.
struct RouteEnd {
  int* sources = nullptr;           ///< [entry_count]: for each slot, the other order's slot
  std::uint16_t* places = nullptr;  ///< [entry_count]: each slot's position in its tile
};

struct ValueRoutes {
  RouteEnd stored;
  RouteEnd walked;

  /// Empty for too few entries.
  static ValueRoutes carve(Carver& memory, int entry_count);

  bool exist() const { return stored.sources != nullptr; }
};

/// Overwrites the rows and links of `entries`.
void build_routes(const SortedEdges& entries, const ValueRoutes& routes, const SortScratch& scratch,
                  cudaStream_t stream);

struct ValueMove {
  RouteEnd from_end;
  RouteEnd to_end;
  const void* from;
  void* spare;  ///< room for the sorted tiles; it may be `from`
  void* to;
  int count;
  DType dtype;
};

void move_values(const ValueMove& move, LaunchChain& chain);

}  // namespace backcheck::gpu
