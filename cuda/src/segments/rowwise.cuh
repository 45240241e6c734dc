// A walk by runs (see runs.cuh) for rows whose state is more than one sum, and whose edges all need
// the row's own operands.
//
// A batch never crosses the end of a row. So a new row's operands are in flight together with its
// first gathers, and a softmax rescales once a batch.
//
// A Rows type says what a row's result is:
//   State, identity(), join(state, later), write(tiling, lane, row, state)
// A Pass has `rows`, kTuning, and a Visitor for each lane, made from (pass, tiling, lane):
//   enter(row), visit(batch, state), write(row, state), leave(block)
// Every lane of a warp calls `visit` together, and every thread of the block `leave`.
#pragma once

#include "segments/finish_rows.cuh"

namespace backcheck::gpu {

/// Edges of one row. Those that are not live have links that are safe to load from.
template <int kSize>
struct RowBatch {
  int neighbor[kSize];
  int edge[kSize];
  bool is_live[kSize];
};

/// Each run is followed by padding, which ends it and keeps the groups on different banks.
__device__ inline void stage_runs(const SortedEdges& edges, const Tiling& tiling,
                                  const Stretch& stretch, Entry* entries) {
#pragma unroll 4
  for (int i = threadIdx.x; i < tiling.block_edges; i += tuning::kRowwiseThreads) {
    const Entry entry = stretch.load(edges, i);
    const int group = i / tiling.run;
    entries[i + group] = entry;
    if (i + 1 == (group + 1) * tiling.run)
      entries[i + group + 1] = {-1, entry.neighbor, entry.edge};
  }
}

template <int kSize>
__device__ int take_batch(const Entry*& next, RowBatch<kSize>& batch) {
  const Entry lead = *next;
  bool is_live = !lead.is_padding();
#pragma unroll
  for (int u = 0; u < kSize; ++u) {
    const Entry entry = u == 0 ? lead : *next;
    is_live = is_live && entry.row == lead.row;
    batch.neighbor[u] = is_live ? entry.neighbor : lead.neighbor;
    batch.edge[u] = is_live ? entry.edge : lead.edge;
    batch.is_live[u] = is_live;
    next += is_live ? 1 : 0;
  }
  return lead.row;
}

/// A slot for each lane of each tile.
template <class Rows>
struct LaneSlots {
  using State = typename Rows::State;
  static constexpr int kMinBlocksToFold = tuning::kMinRowwiseBlocksToFold;

  Rows rows;
  Tiling tiling;
  int count = tiling.tiles << tiling.group_lanes_log2;
  int units = count;

  __device__ void join(State& state, const State& later) const { Rows::join(state, later); }
  __device__ void write(int row, int slot, const State& state, int /*edges*/) const {
    const int tile = slot >> tiling.group_lanes_log2;
    rows.write(tiling, tiling.lane(tile, slot - (tile << tiling.group_lanes_log2)), row, state);
  }
  __device__ void clear(int row, int slot) const { write(row, slot, Rows::identity(), 0); }
  __device__ void note(int /*row*/, int /*edges*/) const {}
};

template <class Pass>
struct PassWriter {
  using Rows = decltype(Pass::rows);
  using State = typename Rows::State;

  const typename Pass::Visitor& visitor;

  __device__ void restart(State& state) const { state = Rows::identity(); }
  __device__ void join(State& state, const State& later) const { Rows::join(state, later); }
  __device__ void write(int row, const State& state) const { visitor.write(row, state); }
};

template <class Pass>
__global__ void __launch_bounds__(tuning::kRowwiseThreads, Pass::kTuning.min_blocks)
    rowwise_kernel(const __grid_constant__ Pass pass, const __grid_constant__ SortedEdges edges,
                   const __grid_constant__ Tiling tiling, void* carries) {
  using Writer = PassWriter<Pass>;
  __shared__ Entry entries[tuning::kMaxRowwiseEdges + tuning::kRowwiseThreads];
  __shared__ typename Writer::State heads[tuning::kRowwiseThreads];
  __shared__ int row_before;
  __shared__ int row_after;

  wait_for_previous_kernel();
  // All edges for one tile come first, so that L2 holds more rows of that tile's columns.
  const int block = blockIdx.x % tiling.edge_blocks;
  const Seat seat(tiling, blockIdx.x / tiling.edge_blocks, tuning::kRowwiseThreads);
  const Stretch stretch(edges, tiling, block);
  if (threadIdx.x == 0) {
    row_before = stretch.row_before(edges);
    row_after = stretch.row_after(edges);
  }
  stage_runs(edges, tiling, stretch, entries);
  typename Pass::Visitor visitor(pass, tiling, seat.lane);
  __syncthreads();

  const auto run_of = [&](int group) { return entries + group * (tiling.run + 1); };
  const Entry* next = run_of(seat.group);
  const Writer writer{visitor};
  OpenRow<Writer> open{writer, heads, next->row,
                       next->row == (seat.group == 0 ? row_before : next[-2].row),
                       Writer::Rows::identity()};
  visitor.enter(max(open.row, 0));
  while (true) {
    RowBatch<Pass::kTuning.batch> batch;
    const int row = take_batch(next, batch);
    if (!__any_sync(kFullWarp, batch.is_live[0])) break;
    if (batch.is_live[0]) open.enter(row, [&] { visitor.enter(row); });
    visitor.visit(batch, open.state);
  }
  release_next_kernel();
  visitor.leave(block);
  const int lanes_log2 = tiling.group_lanes_log2;
  open.close(
      seat, block, row_before, row_after, [&](int group) { return run_of(group)->row; },
      {carries, tiling, tiling.tiles << lanes_log2,
       (seat.lane.tile << lanes_log2) + seat.lane.in_group},
      true);
}

/// `carries` has `carry_rows` rows of a state for each lane of each tile.
template <class Pass>
void walk_rowwise(const Pass& pass, const SortedEdges& edges, const Tiling& tiling, void* carries,
                  LaunchChain& chain) {
  if (tiling.edge_blocks > 0) {
    launch_in(chain, "rowwise", rowwise_kernel<Pass>, static_cast<unsigned>(tiling.blocks()),
              tuning::kRowwiseThreads, pass, edges, tiling, carries);
  }
  finish_rows(Finish<LaneSlots<decltype(pass.rows)>>{{pass.rows, tiling}, edges, tiling, carries},
              chain);
}

}  // namespace backcheck::gpu
