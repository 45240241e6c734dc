#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/edge_routes.hpp"
#include "segments/tuning.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kUnitsPerThread = 4;
/// Results this close together share DRAM bursts, or soon will in L2.
constexpr int kNearEdges = 64;

int bucket_log2(int edge_count) { return ceil_log2(edge_count) - tuning::kRouteBucketsLog2; }

__global__ void label_with_buckets(SortedEdges edges, int shift, SortedEdges labelled,
                                   unsigned* jumps) {
  unsigned far = 0;
  for (auto i = thread_in_grid(); i < edges.edge_count; i += threads_in_grid()) {
    const int edge = edges.links[i].edge;
    labelled.rows[i] = edge >> shift;
    labelled.links[i] = {static_cast<int>(i), edge};
    far += i > 0 && abs(edge - edges.links[i - 1].edge) > kNearEdges;
  }
  far = sum_over_lanes(far, 5);
  if (threadIdx.x % kWarpSize == 0) atomicAdd(jumps, far);
}

__global__ void record_slots(SortedEdges by_bucket, EdgeRoutes routes) {
  for (auto slot = thread_in_grid(); slot < by_bucket.edge_count; slot += threads_in_grid()) {
    const auto [position, edge] = by_bucket.links[slot];
    routes.slot_of_position[position] = routes.slot_of_edge[edge] = static_cast<int>(slot);
  }
}

/// `from` holds the slots from `first_slot` on.
template <class Unit>
__global__ void gather_window(Unit* __restrict__ to, const Unit* __restrict__ from,
                              const int* __restrict__ slots, int first_slot, std::int64_t units,
                              unsigned row_units) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kThreads * kUnitsPerThread + threadIdx.x;
  Unit moved[kUnitsPerThread];
#pragma unroll
  for (int u = 0; u < kUnitsPerThread; ++u) {
    const auto i = static_cast<unsigned>(min(first + u * kThreads, units - 1));
    const unsigned row = __ldcs(slots + i / row_units) - first_slot;
    moved[u] = __ldg(from + (row * row_units + i % row_units));
  }
#pragma unroll
  for (int u = 0; u < kUnitsPerThread; ++u) {
    if (first + u * kThreads < units) __stcs(to + first + u * kThreads, moved[u]);
  }
}

}  // namespace

EdgeRoutes EdgeRoutes::carve(Carver& memory, int edge_count) {
  if (!gains_from_routing(edge_count, tuning::kMaxRoutedRowBytes)) return {};
  return {memory.take<int>(edge_count), memory.take<int>(edge_count)};
}

void build_routes(const SortedEdges& edges, const EdgeRoutes& routes, const SortedEdges& spare,
                  const SortScratch& scratch, unsigned* jumps, cudaStream_t stream) {
  label_with_buckets<<<grid_for(edges.edge_count, 16 * kThreads), kThreads, 0, stream>>>(
      edges, bucket_log2(edges.edge_count), spare, jumps);
  check_launch("label_with_buckets");
  const SortedEdges by_bucket = sort_by_row(spare, scratch, tuning::kRouteBucketsLog2, stream);
  record_slots<<<grid_for(edges.edge_count, kThreads), kThreads, 0, stream>>>(by_bucket, routes);
  check_launch("record_slots");
}

bool gains_from_routing(int edge_count, std::int64_t row_bytes) {
  return row_bytes <= tuning::kMaxRoutedRowBytes &&
         edge_count * row_bytes >= tuning::kMinRoutedBytes;
}

int window_edges(int edge_count, int row_bytes) {
  const int shift = bucket_log2(edge_count);
  const std::int64_t buckets = std::max<std::int64_t>(1, tuning::kWindowBytes / row_bytes >> shift);
  return static_cast<int>(std::min<std::int64_t>(buckets << shift, edge_count));
}

void deliver(const Routing& routing, int edge_count, cudaStream_t stream) {
  with_unit(routing.unit_bytes(), [&]<class Unit>(Unit) {
    const int row_units = routing.row_bytes / static_cast<int>(sizeof(Unit));
    // Last first: each window overwrites the slots of the one after it.
    for (int first = (edge_count - 1) / routing.window * routing.window; first >= 0;
         first -= routing.window) {
      const std::int64_t units =
          std::int64_t{std::min(routing.window, edge_count - first)} * row_units;
      gather_window<<<ceil_div(units, kThreads * kUnitsPerThread), kThreads, 0, stream>>>(
          reinterpret_cast<Unit*>(routing.results) + std::int64_t{first} * row_units,
          reinterpret_cast<const Unit*>(routing.at_slot(first)),
          routing.routes.slot_of_edge + first, first, units, row_units);
      check_launch("gather_window");
    }
  });
}

}  // namespace backcheck::gpu
