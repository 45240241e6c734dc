// How the row reduction maps columns to lanes and edges to blocks.
//
// A row is `heads` heads of `head_packets` packets; a lane holds one packet. A head gets a power
// of two of lanes, so that shuffles can sum over it; lanes past its end idle. A group is the lanes
// that walk the same edges, at most a warp, and a tile is the columns that it covers at once.
#pragma once

#include <cuda_runtime_api.h>

#include "common/sizes.hpp"

namespace backcheck::gpu {

struct RowLayout {
  int packet = 1;  ///< elements in a packet
  int heads = 1;
  int head_packets = 1;
  /// The size of an edge's sum over a head, or 0 if there are no such sums. With them, one block
  /// visits all of a head's tiles.
  int head_sum_bytes = 0;
  /// Asks for at least this many lanes a head, for terms that share out work of their own.
  int min_head_lanes = 1;
  /// For a row that each edge reads or writes once, where a line that two tiles share would move
  /// twice. Not with sums for each edge.
  bool runs_tiles_together = false;
};

struct Lane {
  int tile;
  int in_group;
  int in_head;
  int head;    ///< 0 past the last head
  int column;  ///< of the packet's first element; 0 for an idle lane, which may load but not store
  bool has_head;
  bool starts_head;  ///< this is the head's first tile
  bool active;
};

struct Tiling {
  int packet;
  int heads;
  int head_packets;
  int head_lanes_log2;
  int group_lanes_log2;
  int tiles_per_head;
  int tiles;
  int tiles_per_block;
  int run;          ///< edges that a group walks; a multiple of the batch
  int block_edges;  ///< the runs of all a block's groups
  int edge_blocks;
  int most_edge_blocks;  ///< that this many edges, or any fewer, would have
  bool runs_tiles_together;

  /// Both the layout's sizes and `edge_count` are at least 1.
  static Tiling of(const RowLayout& layout, int edge_count);

  __host__ __device__ int width() const { return heads * head_packets * packet; }
  __host__ __device__ int group_heads_log2() const { return group_lanes_log2 - head_lanes_log2; }
  std::int64_t blocks() const { return std::int64_t{edge_blocks} * (tiles / tiles_per_block); }

  struct Share {
    int edge_block;
    int first_tile;
  };

  /// As a rule all edges for one tile come first, so that L2 holds more rows of its columns.
  __host__ __device__ Share share_of(int block) const {
    if (runs_tiles_together) return {block / tiles, block % tiles};
    return {block % edge_blocks, block / edge_blocks * tiles_per_block};
  }

  __host__ __device__ Lane lane(int tile, int in_group) const {
    const int in_head = in_group & ((1 << head_lanes_log2) - 1);
    const int head =
        ((tile / tiles_per_head) << group_heads_log2()) + (in_group >> head_lanes_log2);
    const int in_row = ((tile % tiles_per_head) << head_lanes_log2) + in_head;
    const bool has_head = head < heads;
    const bool active = has_head && in_row < head_packets;
    const int column = active ? (head * head_packets + in_row) * packet : 0;
    return {
        tile,  in_group, in_head, has_head ? head : 0, column, has_head, tile % tiles_per_head == 0,
        active};
  }
};

/// Rows of partial sums that pass between blocks: a head and a tail for each, then the folds.
/// It never falls as the edges grow, so a workspace for the largest graph serves the smaller ones.
std::int64_t carry_rows(const Tiling& tiling);

}  // namespace backcheck::gpu
