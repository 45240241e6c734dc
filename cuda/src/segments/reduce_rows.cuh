// result[r] = the sum, minimum or maximum of one term for each edge of row r.
//
// A walk by runs (see runs.cuh) whose batches cross the ends of rows, so that short rows keep the
// loads in flight too. The limit is memory: what the terms gather, and how much of that L2 holds.
// Pinning the gathered rows there gains under 2%, and would evict the caller's data.
//
// A Terms type says what an edge contributes:
//   Reduction, kPacket           see row_reductions.cuh, and the packet's length
//   kHasEdgeSums                 whether it has results for each edge too
//   kMinBlocks                   blocks that should fit on a multiprocessor at once
//   has_notes(), note(entry)     one word that is worked out once an edge; kDefaultNote if not
//   cursor(lane, row)            a lane's state for one tile, starting in this row
//   visit(cursor, batch, row, edge_sums)
//                                loads for kBatch edges, then for each in turn calls
//                                row.enter(its row) and row.add(its term), or
//                                row.add(row.writer.terms(its values, its edge))
// Every lane of a warp calls `visit` together, so it may shuffle.
#pragma once

#include "common/device_limits.hpp"
#include "common/packet.cuh"
#include "common/status.hpp"
#include "segments/edge_sums.cuh"
#include "segments/row_reductions.cuh"
#include "segments/runs.cuh"

namespace backcheck::gpu {

template <class Terms>
class BlockReduction {
  using Reduction = typename Terms::Reduction;
  using T = typename Reduction::Storage;
  static constexpr int V = Terms::kPacket;

 public:
  using Totals = Values<typename Reduction::Total, V>;

  struct Shared {
    Entry* entries;  ///< [-1] and [block_edges] hold the rows on either side of the block
    Totals* heads;
  };

  __device__ BlockReduction(const Terms& terms, const SortedEdges& edges, const Tiling& tiling,
                            const RowOutput& output, const Shared& shared, int block)
      : terms_(terms),
        edges_(edges),
        tiling_(tiling),
        output_(output),
        shared_(shared),
        block_(block) {}

  __device__ void stage() const {
    const Stretch stretch(edges_, tiling_, block_);
#pragma unroll 4
    for (int i = threadIdx.x; i < tiling_.block_edges; i += tuning::kBlockThreads) {
      shared_.entries[i] = stretch.load(edges_, i, Terms::kDefaultNote);
    }
    if (terms_.has_notes()) {
#pragma unroll 4
      for (int i = threadIdx.x; i < tiling_.block_edges; i += tuning::kBlockThreads) {
        shared_.entries[i].note = terms_.note(shared_.entries[i]);
      }
    }
    if (threadIdx.x == 0) shared_.entries[-1].row = stretch.row_before(edges_);
    if (threadIdx.x == 1) shared_.entries[tiling_.block_edges].row = stretch.row_after(edges_);
  }

  __device__ void reduce(int tile, const EdgeSums<T>& edge_sums) const {
    const Seat seat(tiling_, tile, tuning::kBlockThreads);
    const Lane& lane = seat.lane;
    const Entry* const entries = shared_.entries;
    const int first = seat.group * tiling_.run;
    const Writer writer{*this, lane};
    OpenRow<Writer> open{writer, shared_.heads, entries[first].row,
                         entries[first].row == entries[first - 1].row, writer.identity()};
    auto cursor = terms_.cursor(lane, open.row);
    for (int i = first; i < first + tiling_.run; i += tuning::kBatch) {
      terms_.visit(cursor, Batch{entries + i, i}, open, edge_sums);
    }
    open.close(
        seat, block_, entries[-1].row, entries[tiling_.block_edges].row,
        [&](int group) { return entries[group * tiling_.run].row; },
        {output_.carries, tiling_, tiling_.width() / V, lane.column / V}, writer.has_results());
  }

 private:
  /// A lane's packet of each row.
  struct Writer {
    using State = Totals;

    const BlockReduction& block;
    const Lane& lane;

    __device__ bool has_results() const { return block.output_.is_wanted() && lane.active; }

    __device__ Totals identity() const {
      return Totals::filled(Reduction::identity(block.output_));
    }

    __device__ Totals terms(const Values<Accumulator<T>, V>& values, int edge) const {
      Totals all;
#pragma unroll
      for (int v = 0; v < V; ++v) all[v] = Reduction::term(block.output_, values[v], edge);
      return all;
    }

    __device__ void restart(Totals& totals) const {
      const Totals fresh = identity();
#pragma unroll
      for (int v = 0; v < V; ++v) assign_in_place(totals[v], fresh[v]);
    }

    __device__ void join(Totals& totals, const Totals& later) const {
#pragma unroll
      for (int v = 0; v < V; ++v) totals[v] = Reduction::join(block.output_, totals[v], later[v]);
    }

    __device__ void write(int row, const Totals& totals) const {
      if (!has_results()) return;
      const int* offsets = block.edges_.offsets;
      Reduction::store(block.output_, row, lane.column, block.tiling_.width(), totals,
                       [&] { return offsets[row + 1] - offsets[row]; });
    }
  };

  const Terms& terms_;
  const SortedEdges& edges_;
  const Tiling& tiling_;
  const RowOutput& output_;
  Shared shared_;
  int block_;
};

template <class Terms>
__global__ void __launch_bounds__(tuning::kBlockThreads, Terms::kMinBlocks)
    reduce_rows_kernel(const __grid_constant__ Terms terms,
                       const __grid_constant__ SortedEdges edges,
                       const __grid_constant__ Tiling tiling,
                       const __grid_constant__ RowOutput output,
                       const __grid_constant__ EdgeOutput edge_output) {
  using Block = BlockReduction<Terms>;
  extern __shared__ Entry staged[];
  __shared__ typename Block::Totals heads[tuning::kBlockThreads];

  const auto [block, first_tile] = tiling.share_of(blockIdx.x);
  const Block reduction(terms, edges, tiling, output, {staged + 1, heads}, block);
  const EdgeSums<typename Terms::Reduction::Storage> edge_sums(edge_output, tiling,
                                                               staged + tiling.block_edges + 2);
  reduction.stage();
  for (int tile = first_tile; tile < first_tile + tiling.tiles_per_block; ++tile) {
    __syncthreads();
    reduction.reduce(tile, edge_sums);
  }
  // The barrier inside `reduce` came after the last of these was collected.
  if (Terms::kHasEdgeSums && edge_sums.are_wanted()) {
    const int position = block * tiling.block_edges;
    edge_sums.write(staged + 1, position, min(tiling.block_edges, edges.edge_count - position),
                    first_tile);
  }
}

template <class Terms>
void reduce_rows(const Terms& terms, const SortedEdges& edges, const Tiling& tiling,
                 const RowOutput& output, cudaStream_t stream, const EdgeOutput& edge_output = {}) {
  std::size_t shared_bytes = (tiling.block_edges + 2) * sizeof(Entry);
  if (edge_output.data != nullptr)
    shared_bytes += EdgeSums<typename Terms::Reduction::Storage>::shared_bytes(tiling);
  // Long packets' heads leave too little of the 48 KiB that a block gets unasked.
  if constexpr (sizeof(typename BlockReduction<Terms>::Totals) > 64) {
    allow_shared_bytes(reduce_rows_kernel<Terms>, (tuning::kMaxBlockEdges + 2) * sizeof(Entry));
  }
  reduce_rows_kernel<<<static_cast<unsigned>(tiling.blocks()), tuning::kBlockThreads, shared_bytes,
                       stream>>>(terms, edges, tiling, output, edge_output);
  check_launch("reduce_rows");
  if (edge_output.routing.is_used()) deliver(edge_output.routing, edges.edge_count, stream);
  if (output.is_wanted()) finish_rows(edges, tiling, output, stream);
}

}  // namespace backcheck::gpu
