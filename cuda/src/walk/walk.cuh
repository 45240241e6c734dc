// The planned gather and reduce.
//
// A group walks one row, or its share of one; schedule.hpp has the mapping. Its totals stay in
// registers, and the loop has no test for the end of a row. Each lane of an octet loads one of a
// chunk's 8 entries, and hands its neighbour round by shuffles. There are no atomics, so the order
// of every sum is fixed. The limit is the gather: DRAM for a large scattered pattern, L2 for a
// smaller one, and L1 where rows share their neighbours.
//
// A Terms type says what the entries contribute:
//   Columns, kPackets      a lane's part of a dense row
//   Reduction, Totals      see reductions.cuh; a Total for each element of a packet
//   kHasRows               whether it has results for rows, or only for entries
//   kReadsRanks            whether a chunk has them; even an unused load reorders the others
//   Terms(walk, columns, row)
//   visit(chunk, totals)   every lane of a warp calls it together, so it may shuffle
#pragma once

#include "common/launch_chain.cuh"
#include "walk/chunk.cuh"
#include "walk/tuning.hpp"

namespace backcheck::gpu {

template <class Terms>
class GroupWalk {
  using Columns = typename Terms::Columns;
  using Reduction = typename Terms::Reduction;
  using Totals = typename Terms::Totals;
  static constexpr int P = Terms::kPackets;

 public:
  using Shared = Totals[Terms::kHasRows ? P : 1][Terms::kHasRows ? kWalkThreads : 1];

  __device__ explicit GroupWalk(const Walk& walk) : walk_(walk), product_(walk.product) {
    int b = 0;
    while (static_cast<int>(blockIdx.x) < walk.schedule.bins[b].first_block) ++b;
    const Bin bin = walk.schedule.bins[b];
    const unsigned group = ((blockIdx.x - bin.first_block) << walk.shape.block_groups_log2()) +
                           (threadIdx.x >> walk.shape.group_lanes_log2());
    const unsigned task = group >> bin.team_log2;
    team_log2_ = bin.team_log2;
    const int skipped = static_cast<int>(group - (task << team_log2_)) * kOctet;
    int4 loaded{-1, 0, 0, 0};
    if (task < static_cast<unsigned>(bin.tasks)) {
      loaded = __ldg(reinterpret_cast<const int4*>(walk.tasks + bin.first_task + task));
    }
    row_ = loaded.x;
    first_ = static_cast<unsigned>(loaded.y) + skipped + in_octet();
    entries_ = loaded.z;
    count_ = entries_ - skipped;
    if (product_.row_counts != nullptr && row_ >= 0 &&
        (skipped | in_group(walk.shape) | blockIdx.y) == 0) {
      product_.row_counts[row_] = count_;
    }
  }

  __device__ void walk_tile(int tile, Shared& shared) const {
    const int stride = kOctet << team_log2_;
    Chunk next = load_chunk(first_, count_);
    wait_for_previous_kernel();
    release_next_kernel();

    const Columns columns(walk_, tile);
    Terms terms(walk_, columns, {row_, entries_, count_ > 0});
    Totals totals[P];
#pragma unroll
    for (int p = 0; p < P; ++p) totals[p] = Totals::filled(Reduction::identity(product_));

    while (__any_sync(kFullWarp, next.left > 0)) {
      Chunk chunk = next;
      next = load_chunk(chunk.position + stride, chunk.left - stride);
      if (walk_.neighbor_limit != 0) chunk.neighbor %= static_cast<unsigned>(walk_.neighbor_limit);
      terms.visit(chunk, totals);
    }
    if constexpr (Terms::kHasRows) write(totals, columns.first, shared);
  }

 private:
  __device__ Chunk load_chunk(unsigned position, int left) const {
    const bool exists = in_octet() < left;
    const unsigned at = position << walk_.index_shift;
    return {exists ? __ldg(walk_.neighbors + at) : 0U,
            exists && walk_.stored_at != nullptr ? __ldg(walk_.stored_at + at) : position, position,
            left, Terms::kReadsRanks && exists ? __ldg(walk_.ranks + position) : 0U};
  }

  __device__ Totals combined(const Totals& a, const Totals& b) const {
    Totals both;
#pragma unroll
    for (int v = 0; v < Columns::kStride / kOctet; ++v) {
      both[v] = Reduction::combine(product_, a[v], b[v]);
    }
    return both;
  }

  __device__ void write_packet(const Totals& totals, int column, int count) const {
    if (row_ >= 0 && column < product_.width)
      Reduction::store(product_, row_, column, count, totals);
  }

  /// A team combines its groups' totals in shared memory, each group taking some of the packets.
  __device__ void write(const Totals (&totals)[P], int column, Shared& shared) const {
    if (team_log2_ == 0) {
#pragma unroll
      for (int p = 0; p < P; ++p) write_packet(totals[p], column + p * Columns::kStride, count_);
      return;
    }
#pragma unroll
    for (int p = 0; p < P; ++p) shared[p][threadIdx.x] = totals[p];
    __syncthreads();
    const int lanes_log2 = walk_.shape.group_lanes_log2();
    const int team = 1 << min(team_log2_, walk_.shape.block_groups_log2());
    const int member = (threadIdx.x >> lanes_log2) & (team - 1);
#pragma unroll 1
    for (int p = member; p < P; p += team) {
      const Totals* parts = &shared[p][threadIdx.x - (member << lanes_log2)];
      Totals total = Totals::filled(Reduction::identity(product_));
#pragma unroll 2
      for (int m = 0; m < team; m += 2) {
        total = combined(total, combined(parts[m << lanes_log2], parts[(m + 1) << lanes_log2]));
      }
      const int at = column + p * Columns::kStride;
      if (team_log2_ <= walk_.shape.block_groups_log2()) {
        write_packet(total, at, count_ + member * kOctet);
      } else if (at < product_.width) {
        auto* partials = static_cast<typename Reduction::Total*>(walk_.partial_sums);
        *reinterpret_cast<Totals*>(row_at(partials + at, blockIdx.x, product_.width)) = total;
      }
    }
    if (walk_.shape.tiles > 1) __syncthreads();
  }

  const Walk& walk_;
  const Product& product_;
  int team_log2_;
  int row_;  ///< -1 past a bin's last row
  int entries_;
  unsigned first_;  ///< the position of this lane's first entry
  int count_;       ///< the row's entries from this group's first chunk on; may be negative
};

/// In the first blocks, each warp takes one range.
__device__ inline void warm_l2(const Walk& walk) {
  const unsigned warp = threadIdx.x / kWarpSize;
  if (blockIdx.x >= walk_tuning::kWarmBlocks || blockIdx.y > 0 || warp >= kWarmRanges) return;
  const WarmRange range = walk.warm[warp];
  const int stride =
      min(static_cast<int>(gridDim.x), walk_tuning::kWarmBlocks) * kWarpSize * kLineBytes;
#pragma unroll 1
  for (int i = (blockIdx.x * kWarpSize + threadIdx.x % kWarpSize) * kLineBytes; i < range.bytes;
       i += stride) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(range.data + i));
  }
}

template <class Terms, int kMinBlocks>
__global__ void __launch_bounds__(kWalkThreads, kMinBlocks)
    walk_rows(const __grid_constant__ Walk walk) {
  __shared__ typename GroupWalk<Terms>::Shared shared;
  warm_l2(walk);
  const GroupWalk<Terms> group(walk);
#pragma unroll 1
  for (int tile = walk.first_tile + blockIdx.y; tile < walk.end_tile; tile += gridDim.y) {
    group.walk_tile(tile, shared);
  }
}

}  // namespace backcheck::gpu
