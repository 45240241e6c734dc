#include "message_passing/plan.hpp"

#include <utility>

#include <backcheck/core/detail/checks.hpp>

#include "common/device_limits.hpp"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/index_range.hpp"
#include "walk/tuning.hpp"

namespace backcheck::gpu {
namespace {

std::int64_t checked_edge_count(const Graph& graph) {
  if (graph.src_rows < 0 || graph.dst_rows < 0) {
    throw InvalidArgument(graph.src_rows < 0 ? "src_rows" : "dst_rows", "0 or more",
                          std::to_string(std::min(graph.src_rows, graph.dst_rows)));
  }
  return detail::require_edge_list(graph.src_index, graph.dst_index);
}

SortedGraph carve_storage(Carver& memory, const Graph& graph) {
  const int edges = narrow_count("edges", checked_edge_count(graph));
  const auto by_source =
      SortedEdges::carve(memory, edges, narrow_count("rows of x", graph.src_rows));
  const auto by_destination =
      SortedEdges::carve(memory, edges, narrow_count("rows of out", graph.dst_rows));
  SortedGraph sorted{by_source, by_destination, EdgeRoutes::carve(memory, edges),
                     PlannedRows::over(by_source, memory),
                     PlannedRows::over(by_destination, memory)};
  sorted.sources.ranks = memory.take<std::uint8_t>(edges);
  return sorted;
}

struct Counters {
  PlanCounters sources;
  PlanCounters destinations;
  unsigned jumps;
};

struct Scratch {
  unsigned long long* bad_index;
  Counters* counters;
  PlanningScratch planning;
  SortedEdges spare;  ///< for building the walk's routes, which overwrites the edges

  Scratch(Carver& memory, const SortedGraph& graph)
      : bad_index(memory.take<unsigned long long>(1)),
        counters(memory.take<Counters>(1)),
        planning(PlanningScratch::carve(memory, {graph.sources.entry_count})),
        spare(SortedEdges::carve(
            memory, graph.sources.routes.exist() ? graph.sources.entry_count : 0, 0)) {}
};

void plan_walk(const SortedEdges& edges, const SortedEdges& transposed, PlannedRows& planned,
               const Scratch& scratch, PlanCounters* counters, cudaStream_t stream) {
  const PlanningScratch& planning = scratch.planning;
  if (edges.edge_count == 0 || !plan_rows(edges, planned, planning, counters, stream, transposed))
    return;
  move_edges(scratch.spare, edges, stream);
  build_routes(scratch.spare, planned.routes, planning.sort, stream);
}

void require_graph_data(const Graph& graph) {
  detail::require_data("src_index", graph.src_index);
  detail::require_data("dst_index", graph.dst_index);
}

std::string describe(std::int64_t edges, std::int64_t src_rows, std::int64_t dst_rows) {
  return "one for " + std::to_string(edges) + " edges from " + std::to_string(src_rows) +
         " rows to " + std::to_string(dst_rows);
}

}  // namespace

std::array<IndexRange, 2> ranges_of(const Graph& graph) {
  return {{{"src_index", graph.src_index, graph.src_rows},
           {"dst_index", graph.dst_index, graph.dst_rows}}};
}

WalkSizes walk_sizes(const Graph& graph, bool by_source) {
  return {static_cast<int>(graph.src_index.shape[0]),
          static_cast<int>(by_source ? graph.src_rows : graph.dst_rows),
          static_cast<int>(by_source ? graph.dst_rows : graph.src_rows)};
}

void validate(const Graph& graph, DeviceBytes scratch, cudaStream_t stream) {
  checked_edge_count(graph);
  require_graph_data(graph);
  Carver memory(scratch);
  auto* slot = memory.take<unsigned long long>(1);
  memory.require_fit("scratch");
  check_nothing_is_pending();
  require_in_range(ranges_of(graph), slot, stream);
}

PlanBytes MessagePassingPlan::bytes(const Graph& graph) {
  Carver storage;
  Carver scratch;
  [[maybe_unused]] const Scratch pieces(scratch, carve_storage(storage, graph));
  return {storage.bytes(), scratch.bytes()};
}

MessagePassingPlan::MessagePassingPlan(const Graph& graph, DeviceBytes storage, DeviceBytes scratch,
                                       cudaStream_t stream) {
  Carver storage_memory(storage);
  SortedGraph sorted = carve_storage(storage_memory, graph);
  require_graph_data(graph);
  storage_memory.require_fit("storage");
  Carver scratch_memory(scratch);
  const Scratch pieces(scratch_memory, sorted);
  scratch_memory.require_fit("scratch");
  check_nothing_is_pending();

  const auto ranges = ranges_of(graph);
  require_in_range(ranges, pieces.bad_index, stream);
  const auto& [sources, destinations] = ranges;
  const SortScratch& sort = pieces.planning.sort;
  fill_bytes(pieces.counters, 0, sizeof(Counters), stream);
  sort_edges_into(sources, destinations, sorted.by_source, sort, stream);
  if (sorted.routes.slot_of_edge != nullptr) {
    build_routes(sorted.by_source, sorted.routes, sorted.by_destination, sort,
                 &pieces.counters->jumps, stream);
  }
  sort_edges_into(destinations, sources, sorted.by_destination, sort, stream);
  plan_walk(sorted.by_source, sorted.by_destination, sorted.sources, pieces,
            &pieces.counters->sources, stream);
  plan_walk(sorted.by_destination, sorted.by_source, sorted.destinations, pieces,
            &pieces.counters->destinations, stream);

  const auto counters = read_back<Counters>(pieces.counters, 0, stream);
  adopt(sorted.sources, counters.sources);
  adopt(sorted.destinations, counters.destinations);
  // Edges that come nearly sorted by source are written well enough as they are.
  if (std::cmp_less_equal(counters.jumps, sorted.by_source.edge_count / 4)) sorted.routes = {};
  sorted.statistics = {
      sorted.sources.routes.exist() || sorted.destinations.routes.exist(),
      current_device_attribute(cudaDevAttrMultiProcessorCount),
      counters.sources.unmasked <= sorted.by_source.edge_count * walk_tuning::kMostUnmaskedShare};
  sorted_ = std::make_shared<const SortedGraph>(sorted);
}

const SortedGraph& PlanAccess::open(const MessagePassingPlan& plan, const Messages& messages) {
  const std::int64_t edges = messages.src_index.shape[0];
  const std::int64_t src_rows = messages.x.shape[0];
  const std::int64_t dst_rows = messages.out_size.value_or(src_rows);
  if (plan.sorted_ == nullptr) {
    throw InvalidArgument("plan", describe(edges, src_rows, dst_rows), "one that was moved from");
  }
  const SortedGraph& sorted = *plan.sorted_;
  const SortedEdges& by_source = sorted.by_source;
  const int planned_dst_rows = sorted.by_destination.row_count;
  if (by_source.edge_count != edges || by_source.row_count != src_rows ||
      planned_dst_rows != dst_rows) {
    throw InvalidArgument("plan", describe(edges, src_rows, dst_rows),
                          describe(by_source.edge_count, by_source.row_count, planned_dst_rows));
  }
  return sorted;
}

}  // namespace backcheck::gpu
