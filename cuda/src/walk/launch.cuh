// From a walk's shape and outputs to an instantiation of its kernels.
#pragma once

#include "walk/join.cuh"
#include "walk/walk.cuh"
#include "walk/weighted_terms.cuh"

namespace backcheck::gpu {

template <class Terms, int kMinBlocks>
void launch_terms(Walk walk, LaunchChain& chain) {
  constexpr int kMostBlocks = 65535;
  // A dot is a sum over all tiles, so then they take turns: in one block, or else as launches.
  const int tile_blocks = walk.product.has_dots ? 1 : std::min(walk.shape.tiles, kMostBlocks);
  const int step = walk.product.has_dots && walk.shape.is_narrowed ? 1 : walk.shape.tiles;
  for (walk.first_tile = 0; walk.first_tile < walk.shape.tiles; walk.first_tile += step) {
    walk.end_tile = walk.first_tile + step;
    launch_in(chain, "walk_rows", walk_rows<Terms, kMinBlocks>,
              dim3(walk.schedule.blocks, tile_blocks), kWalkThreads, walk);
  }
  if (!Terms::kHasRows || walk.schedule.split_tasks == 0) return;
  const auto tiles = static_cast<int>(ceil_div(walk.product.width, kWarpSize));
  launch_in(chain, "join_rows", join_rows<typename Terms::Reduction>,
            dim3(walk.schedule.split_tasks, std::min(tiles, kMostBlocks)), kJoinWarps * kWarpSize,
            walk);
}

template <class T, int V, int P, bool kIsLean>
void launch_walk(const Walk& walk, LaunchChain& chain) {
  constexpr auto kTuning = walk_tuning::KernelTuning::of(sizeof(T), V, P, kIsLean);
  constexpr int kBatch = kTuning.batch;
  // With one output, four packets a lane leave the registers for one more block.
  constexpr int kOneOutputBlocks =
      kIsLean && P * V * sizeof(T) == 64 ? kTuning.min_blocks + 1 : kTuning.min_blocks;
  if (!walk.product.has_dots) {
    return launch_terms<WeightedTerms<T, V, P, kBatch, true, false>, kOneOutputBlocks>(walk, chain);
  }
  if (!walk.product.has_sums) {
    return launch_terms<WeightedTerms<T, V, P, kBatch, false, true>, kOneOutputBlocks>(walk, chain);
  }
  launch_terms<WeightedTerms<T, V, P, kBatch, true, true>, kTuning.min_blocks>(walk, chain);
}

template <class T, int V>
void launch_deep_walk(const Walk& walk, LaunchChain& chain) {
  if (walk.shape.lane_packets == 2) return launch_walk<T, V, 2, false>(walk, chain);
  launch_walk<T, V, 1, false>(walk, chain);
}

/// Calls `body(type, packet, lane_packets)` with the constants of an extreme or of its gradient.
template <class Body>
void with_extreme_shape(const Walk& walk, Body body) {
  with_float_type(walk.product.dtype, [&]<class T>(std::type_identity<T> type) {
    const auto with_bytes = [&]<int kBytes, int P>() {
      body(type, std::integral_constant<int, kBytes / sizeof(T)>{},
           std::integral_constant<int, P>{});
    };
    if constexpr (sizeof(T) <= 4) {
      const int bytes = walk.shape.packet * sizeof(T);
      if (bytes == 8 && walk.shape.lane_packets == 1) return with_bytes.template operator()<8, 1>();
      if (bytes == 4 && walk.shape.lane_packets == 1) return with_bytes.template operator()<4, 1>();
      if (bytes == 8) return with_bytes.template operator()<8, 2>();
      if (bytes == 4) return with_bytes.template operator()<4, 4>();
      if (walk.shape.lane_packets == 1) return with_bytes.template operator()<16, 1>();
      if constexpr (sizeof(T) == 2) {
        with_bytes.template operator()<2, 4>();
      } else {
        with_bytes.template operator()<16, 2>();
      }
    }
  });
}

}  // namespace backcheck::gpu
