#include "segments/tiling.hpp"

#include "segments/tuning.hpp"

namespace backcheck::gpu {

Tiling Tiling::of(const RowLayout& layout, int edge_count) {
  using namespace tuning;
  constexpr int kWarpLog2 = ceil_log2(kWarpSize);

  Tiling t{};
  t.packet = layout.packet;
  t.heads = layout.heads;
  t.runs_tiles_together = layout.runs_tiles_together;
  t.head_packets = layout.head_packets;
  t.head_lanes_log2 =
      std::min(kWarpLog2, ceil_log2(std::max(layout.head_packets, layout.min_head_lanes)));
  t.group_lanes_log2 = std::min(kWarpLog2, t.head_lanes_log2 + ceil_log2(layout.heads));
  t.tiles_per_head = static_cast<int>(ceil_div(layout.head_packets, 1 << t.head_lanes_log2));
  const int heads_per_group = 1 << t.group_heads_log2();
  t.tiles = static_cast<int>(ceil_div(layout.heads, heads_per_group)) * t.tiles_per_head;
  t.tiles_per_block = layout.head_sum_bytes > 0 ? t.tiles_per_head : 1;

  const int groups = kBlockThreads >> t.group_lanes_log2;
  const std::int64_t visits = std::int64_t{edge_count} * (t.tiles / t.tiles_per_block);
  const std::int64_t batches = ceil_div(visits, std::int64_t{kTargetBlocks} * groups * kBatch);
  const int most_edges = std::min(
      kMaxBlockEdges, kMaxCollectedBytes / std::max(1, layout.head_sum_bytes * heads_per_group));
  const int most_batches = std::max(1, most_edges / (groups * kBatch));
  t.run = static_cast<int>(std::min<std::int64_t>(batches, most_batches)) * kBatch;
  t.block_edges = t.run * groups;
  t.edge_blocks = static_cast<int>(ceil_div(edge_count, t.block_edges));
  const std::int64_t with_short_runs =
      std::min(ceil_div(edge_count, std::int64_t{groups} * kBatch),
               ceil_div(kTargetBlocks, t.tiles / t.tiles_per_block));
  t.most_edge_blocks = std::max(t.edge_blocks, static_cast<int>(with_short_runs));
  narrow_count("thread blocks for these edges and features", t.blocks());
  return t;
}

std::int64_t carry_rows(const Tiling& tiling) {
  if (tiling.most_edge_blocks == 1) return 0;
  return 2 * std::int64_t{tiling.most_edge_blocks} + tiling.most_edge_blocks / tuning::kFoldBlocks;
}

}  // namespace backcheck::gpu
