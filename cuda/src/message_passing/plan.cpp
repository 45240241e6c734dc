#include "message_passing/plan.hpp"

#include <backcheck/core/detail/checks.hpp>

#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/index_range.hpp"

namespace backcheck::gpu {
namespace {

std::int64_t checked_edge_count(const Graph& graph) {
  if (graph.src_rows < 0 || graph.dst_rows < 0) {
    throw InvalidArgument(graph.src_rows < 0 ? "src_rows" : "dst_rows", "0 or more",
                          std::to_string(std::min(graph.src_rows, graph.dst_rows)));
  }
  return detail::require_edge_list(graph.src_index, graph.dst_index);
}

SortedGraph carve_storage(Carver& memory, std::int64_t edges, std::int64_t src_rows,
                          std::int64_t dst_rows) {
  const int edge_count = narrow_count("edges", edges);
  return {SortedEdges::carve(memory, edge_count, narrow_count("rows of x", src_rows)),
          SortedEdges::carve(memory, edge_count, narrow_count("rows of out", dst_rows)),
          EdgeRoutes::carve(memory, edge_count)};
}

struct Scratch {
  unsigned long long* bad_index;
  unsigned* jumps;
  SortScratch sort;

  Scratch(Carver& memory, std::int64_t edges)
      : bad_index(memory.take<unsigned long long>(1)),
        jumps(memory.take<unsigned>(1)),
        sort(SortScratch::carve(memory, narrow_count("edges", edges))) {}
};

void require_graph_data(const Graph& graph) {
  detail::require_data("src_index", graph.src_index);
  detail::require_data("dst_index", graph.dst_index);
}

std::string describe(std::int64_t edges, std::int64_t src_rows, std::int64_t dst_rows) {
  return std::to_string(edges) + " edges from " + std::to_string(src_rows) + " rows to " +
         std::to_string(dst_rows);
}

}  // namespace

std::array<IndexRange, 2> ranges_of(const Graph& graph) {
  return {{{"src_index", graph.src_index, graph.src_rows},
           {"dst_index", graph.dst_index, graph.dst_rows}}};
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
  const std::int64_t edges = checked_edge_count(graph);
  Carver storage;
  Carver scratch;
  carve_storage(storage, edges, graph.src_rows, graph.dst_rows);
  [[maybe_unused]] const Scratch pieces(scratch, edges);
  return {storage.bytes(), scratch.bytes()};
}

MessagePassingPlan::MessagePassingPlan(const Graph& graph, DeviceBytes storage, DeviceBytes scratch,
                                       cudaStream_t stream)
    : storage_(storage),
      edges_(checked_edge_count(graph)),
      src_rows_(graph.src_rows),
      dst_rows_(graph.dst_rows) {
  require_graph_data(graph);
  Carver storage_memory(storage);
  const SortedGraph sorted = carve_storage(storage_memory, edges_, src_rows_, dst_rows_);
  storage_memory.require_fit("storage");
  Carver scratch_memory(scratch);
  const Scratch pieces(scratch_memory, edges_);
  scratch_memory.require_fit("scratch");
  check_nothing_is_pending();

  const auto ranges = ranges_of(graph);
  require_in_range(ranges, pieces.bad_index, stream);
  const auto& [sources, destinations] = ranges;
  sort_edges_into(sources, destinations, sorted.by_source, pieces.sort, stream);
  if (sorted.routes.slot_of_edge != nullptr) {
    fill_bytes(pieces.jumps, 0, sizeof(unsigned), stream);
    build_routes(sorted.by_source, sorted.routes, sorted.by_destination, pieces.sort, pieces.jumps,
                 stream);
    // Edges that come nearly sorted by source are written well enough as they are.
    is_scattered_ = read_back<unsigned>(pieces.jumps, 0, stream) > edges_ / 4;
  }
  sort_edges_into(destinations, sources, sorted.by_destination, pieces.sort, stream);
  check_status(cudaStreamSynchronize(stream), "building the plan");
}

SortedGraph PlanAccess::open(const MessagePassingPlan& plan, const Messages& messages) {
  const std::int64_t edges = messages.src_index.shape[0];
  const std::int64_t src_rows = messages.x.shape[0];
  const std::int64_t dst_rows = messages.out_size.value_or(src_rows);
  if (plan.edges_ != edges || plan.src_rows_ != src_rows || plan.dst_rows_ != dst_rows) {
    throw InvalidArgument("plan", "one for " + describe(edges, src_rows, dst_rows),
                          "one for " + describe(plan.edges_, plan.src_rows_, plan.dst_rows_));
  }
  Carver memory(plan.storage_);
  SortedGraph sorted = carve_storage(memory, edges, src_rows, dst_rows);
  if (!plan.is_scattered_) sorted.routes = {};
  return sorted;
}

}  // namespace backcheck::gpu
