// What the walks by equal runs of edges share.
//
// Work is shared out by edges, not rows: every group of lanes walks a run of the same length
// through the sorted edges, whatever the degrees. A row inside one run is written straight from
// registers. A row that spans runs is finished, through shared memory, by the group in which it
// starts, and one that spans blocks by finish_rows.cuh. There are no atomics, so the order of every
// sum is fixed.
#pragma once

#include "common/numeric.cuh"
#include "segments/batch.cuh"
#include "segments/sorted_edges.hpp"

namespace backcheck::gpu {

/// A thread's place in its block.
struct Seat {
  int group;
  int groups;
  int group_lanes_log2;
  Lane lane;

  __device__ Seat(const Tiling& tiling, int tile, int block_threads)
      : group(threadIdx.x >> tiling.group_lanes_log2),
        groups(block_threads >> tiling.group_lanes_log2),
        group_lanes_log2(tiling.group_lanes_log2),
        lane(tiling.lane(tile, threadIdx.x - (group << tiling.group_lanes_log2))) {}

  /// The thread that has this one's columns in another group.
  __device__ int twin(int other_group) const {
    return (other_group << group_lanes_log2) + lane.in_group;
  }
};

/// A block's edges.
struct Stretch {
  int first;
  int count;

  __device__ Stretch(const SortedEdges& edges, const Tiling& tiling, int block)
      : first(block * tiling.block_edges),
        count(min(tiling.block_edges, edges.edge_count - first)) {}

  __device__ Entry load(const SortedEdges& edges, int i, int note = 0) const {
    const int2 link =
        __ldcs(reinterpret_cast<const int2*>(edges.links) + first + min(i, count - 1));
    const int row = __ldcs(edges.rows + first + min(i, count - 1));
    return {i < count ? row : -1, link.x, link.y, note};
  }
  /// These are -1 at the ends.
  __device__ int row_before(const SortedEdges& edges) const {
    return first > 0 ? edges.rows[first - 1] : -1;
  }
  __device__ int row_after(const SortedEdges& edges) const {
    return first + count < edges.edge_count ? edges.rows[first + count] : -1;
  }
};

/// The parts of rows that pass between blocks: `carry_rows` rows of `slots` states.
template <class State>
class Carries {
 public:
  __device__ Carries(void* memory, const Tiling& tiling, int slots, int slot)
      : first_(static_cast<State*>(memory) + slot), blocks_(tiling.edge_blocks), slots_(slots) {}

  /// A block's part of a row that began before it.
  __device__ State& head(int block) const { return first_[std::int64_t{block} * slots_]; }
  /// Its part of a row that begins in it and goes on.
  __device__ State& tail(int block) const { return head(blocks_ + block); }
  __device__ State& fold(int number) const { return head(2 * blocks_ + number); }

 private:
  State* first_;
  int blocks_;
  int slots_;
};

/// The row that a lane is reducing. A Writer has State, restart(state), join(state, later) and
/// write(row, state).
template <class Writer>
struct OpenRow {
  using State = typename Writer::State;

  const Writer& writer;
  State* heads;  ///< in shared memory, each thread's part of a row that began before its run
  int row;
  int is_head;  ///< it began before this run
  State state;

  __device__ void enter(int next_row) {
    enter(next_row, [] {});
  }

  /// Moves on to an edge's row, and calls `on_new_row` if that is a new one.
  template <class OnNewRow>
  __device__ void enter(int next_row, OnNewRow on_new_row) {
    if (next_row == row) return;
    on_new_row();
    if (is_head) {
      heads[threadIdx.x] = state;
    } else {
      writer.write(row, state);
    }
    is_head = false;
    row = next_row;
    writer.restart(state);
  }

  __device__ void add(const State& term) { writer.join(state, term); }

  /// Every thread of the block calls this at the end of its run, and those that `have_results` go
  /// on. `first_row` gives the row in which a group's run starts.
  template <class FirstRow>
  __device__ void close(const Seat& seat, int block, int row_before, int row_after,
                        FirstRow first_row, const Carries<State>& carries, bool has_results) {
    if (is_head) heads[threadIdx.x] = state;
    __syncthreads();
    if (!has_results) return;
    const auto join_heads = [&](int of_row, int group) {
      for (; group < seat.groups && first_row(group) == of_row; ++group) {
        add(heads[seat.twin(group)]);
      }
    };
    if (!is_head && row >= 0) {
      join_heads(row, seat.group + 1);
      if (row == row_after) {
        carries.tail(block) = state;
      } else {
        writer.write(row, state);
      }
    }
    if (seat.group == 0 && first_row(0) == row_before) {
      state = heads[threadIdx.x];
      join_heads(row_before, 1);
      carries.head(block) = state;
    }
  }
};

}  // namespace backcheck::gpu
