// Tuning of the walks by runs, as plain data.
#pragma once

namespace backcheck::gpu::tuning {

inline constexpr int kBlockThreads = 256;

/// Edges whose loads a lane has in flight at once. Two or eight are no faster.
inline constexpr int kBatch = 4;

/// The most edges that a block stages in shared memory.
inline constexpr int kMaxBlockEdges = 1024;

/// Small graphs get shorter runs, until there are about this many blocks.
inline constexpr int kTargetBlocks = 1024;

/// A block where each batch keeps to one row. 1,024 edges are no faster on large graphs, and slower
/// on small ones. Blocks of 64 threads are no faster either.
inline constexpr int kRowwiseThreads = 128;
inline constexpr int kMaxRowwiseEdges = 512;

/// A row that spans more blocks than this is joined by a whole block, and not by one group.
inline constexpr int kMostSerialJoins = 8;
/// A row that spans many blocks has their carries folded, this many at a time, before the join.
inline constexpr int kFoldBlocks = 64;
/// With fewer blocks than this, the launch costs more than folding can save.
inline constexpr int kMinBlocksToFold = 1536;
inline constexpr int kMinRowwiseBlocksToFold = 3072;

/// A row of y_grad that is scattered over parts of sectors has them read back from DRAM. That costs
/// as much as gathering so many bytes, and more in narrow packets. From so many edges on, a pass of
/// its own may write the rows in order.
inline constexpr int kRaggedWriteBytes = 256;
inline constexpr int kMinInOrderEdges = 1 << 18;

/// Per-edge results are routed (see edge_routes.hpp) if each is this small and all are this large.
inline constexpr int kMaxRoutedRowBytes = 32;
inline constexpr int kMinRoutedBytes = 16 << 20;
inline constexpr int kRouteBucketsLog2 = 5;
inline constexpr int kWindowBytes = 32 << 20;
/// The shared memory in which a block collects its edges' sums.
inline constexpr int kMaxCollectedBytes = 16 << 10;

}  // namespace backcheck::gpu::tuning
