#pragma once

#include <array>

#include <backcheck/cuda/message_passing.hpp>

#include "segments/edge_routes.hpp"

namespace backcheck::gpu {

struct SortedGraph {
  SortedEdges by_source;
  SortedEdges by_destination;
  EdgeRoutes routes;  ///< from by_source; empty where they would not gain
};

/// src_index, then dst_index.
std::array<IndexRange, 2> ranges_of(const Graph& graph);

struct PlanAccess {
  /// Throws InvalidArgument unless the plan was built for a graph of these messages' sizes.
  static SortedGraph open(const MessagePassingPlan& plan, const Messages& messages);
};

}  // namespace backcheck::gpu
