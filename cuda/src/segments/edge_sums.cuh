// Results that belong to an edge instead of a row: one sum over each head's lanes and tiles.
// A block collects them in shared memory, which keeps its inner loop short, and writes them last.
#pragma once

#include "common/packet.cuh"
#include "segments/batch.cuh"
#include "segments/row_output.hpp"
#include "segments/tuning.hpp"

namespace backcheck::gpu {

template <class T>
class EdgeSums {
  using Acc = Accumulator<T>;
  static constexpr int kBatch = tuning::kBatch;

 public:
  static std::size_t shared_bytes(const Tiling& tiling) {
    const std::size_t partial = tiling.tiles_per_head > 1 ? sizeof(Acc) : 0;
    return tiling.block_edges * ((sizeof(T) << tiling.group_heads_log2()) + partial);
  }

  __device__ EdgeSums(const EdgeOutput& output, const Tiling& tiling, void* shared)
      : output_(output),
        tiling_(tiling),
        collected_(static_cast<T*>(shared)),
        partials_(reinterpret_cast<Acc*>(collected_ + tiling.block_edges)) {}

  __device__ bool are_wanted() const { return output_.data != nullptr; }

  /// Takes this lane's part of each of the batch's sums. The whole warp must call.
  __device__ void collect(const Lane& lane, const Batch& batch, Acc (&sums)[kBatch]) const {
#pragma unroll
    for (Acc& sum : sums) sum = lane.active ? sum : Acc{0};
    collect_after<0>(lane, batch, sums);
  }

  /// After a barrier, writes what was collected for `count` entries, the first at `position`.
  __device__ void write(const Entry* entries, int position, int count, int tile) const {
    if (output_.routing.is_used()) return send_to_slots(position, count);
    const int heads_log2 = tiling_.group_heads_log2();
    const int first_head = tile / tiling_.tiles_per_head << heads_log2;
    for (int i = threadIdx.x; i < count << heads_log2; i += tuning::kBlockThreads) {
      const int head = first_head + (i & ((1 << heads_log2) - 1));
      if (head >= tiling_.heads) continue;
      *row_at(static_cast<T*>(output_.data) + head, entries[i >> heads_log2].edge, tiling_.heads) =
          collected_[i];
    }
  }

 private:
  // Each exchange halves the edges that a lane holds: for four edges on 32 lanes, 6 shuffles and
  // one store instead of 20 and four. Then sums[i] is of edge (i << kSteps) + the lane's low bits.
  template <int kSteps>
  __device__ void collect_after(const Lane& lane, const Batch& batch, Acc (&sums)[kBatch]) const {
    constexpr int kHeld = kBatch >> kSteps;
    if constexpr (kHeld == 1) {
      collect_last<kSteps>(lane, batch, sums[0]);
    } else if (tiling_.head_lanes_log2 == kSteps) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i)
        put(lane, batch.first + (i << kSteps) + lane.in_head, sums[i]);
    } else {
      const bool keeps_odd = (lane.in_head >> kSteps & 1) != 0;
#pragma unroll
      for (int i = 0; i < kHeld / 2; ++i) {
        const Acc even = sums[2 * i];
        const Acc odd = sums[2 * i + 1];
        sums[i] = (keeps_odd ? odd : even) +
                  __shfl_xor_sync(kFullWarp, keeps_odd ? even : odd, 1 << kSteps);
      }
      collect_after<kSteps + 1>(lane, batch, sums);
    }
  }

  template <int kSteps>
  __device__ void collect_last(const Lane& lane, const Batch& batch, Acc sum) const {
    if (tiling_.head_lanes_log2 > kSteps) {
#pragma unroll
      for (int step = kSteps; step < 5; ++step) {
        const Acc other = __shfl_xor_sync(kFullWarp, sum, 1 << step);
        if (step < tiling_.head_lanes_log2) sum += other;
      }
    }
    if (lane.in_head >= kBatch) return;
    const int entry = batch.first + lane.in_head;
    if (tiling_.tiles_per_head > 1) {
      if (!lane.starts_head) sum += partials_[entry];
      partials_[entry] = sum;
    }
    put(lane, entry, sum);
  }

  __device__ void put(const Lane& lane, int entry, Acc sum) const {
    const int head_in_group = lane.in_group >> tiling_.head_lanes_log2;
    collected_[(entry << tiling_.group_heads_log2()) + head_in_group] = static_cast<T>(sum);
  }

  /// All at once, so that the writes to neighbouring slots meet in L2.
  __device__ void send_to_slots(int position, int count) const {
    const Routing& routing = output_.routing;
    const int* slots = routing.routes.slot_of_position + position;
    with_unit(routing.unit_bytes(), [&]<class Unit>(Unit) {
      const int row_units = routing.row_bytes / sizeof(Unit);
#pragma unroll 4
      for (int i = threadIdx.x; i < count; i += tuning::kBlockThreads) {
        const auto* row =
            reinterpret_cast<const Unit*>(collected_ + (i << tiling_.group_heads_log2()));
        auto* slot = reinterpret_cast<Unit*>(routing.at_slot(__ldcs(slots + i)));
#pragma unroll 1
        for (int u = 0; u < row_units; ++u) slot[u] = row[u];
      }
    });
  }

  const EdgeOutput& output_;
  const Tiling& tiling_;
  T* collected_;   ///< [block_edges, heads in a group]
  Acc* partials_;  ///< [block_edges], where a head spans tiles and so has the group to itself
};

}  // namespace backcheck::gpu
