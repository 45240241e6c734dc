// From a walk's shape and outputs to an instantiation of the planned kernel.
#pragma once

#include "sparse_matmul/dense/walk.cuh"

namespace backcheck::gpu {

template <class Body>
void with_float_type(DType dtype, Body&& body) {
  with_storage_type(dtype, [&]<class T>(std::type_identity<T> type) {
    if constexpr (!std::is_integral_v<T>) body(type);
  });
}

template <class T, int V, int P, bool kIsLean>
void launch_walk(const Walk& walk, LaunchChain& chain) {
  constexpr auto kTuning = walk_tuning::KernelTuning::of(sizeof(T), P * V, kIsLean);
  constexpr int kBatch = kTuning.batch;
  // With one output, four packets a lane leave the registers for one more block.
  constexpr int kOneOutputBlocks = kIsLean && P == 4 ? kTuning.min_blocks + 1 : kTuning.min_blocks;
  auto* kernel = walk_rows<GroupWalk<T, V, P, kBatch, true, true>, kTuning.min_blocks>;
  if (!walk.product.has_dots) {
    kernel = walk_rows<GroupWalk<T, V, P, kBatch, true, false>, kOneOutputBlocks>;
  } else if (!walk.product.has_sums) {
    kernel = walk_rows<GroupWalk<T, V, P, kBatch, false, true>, kOneOutputBlocks>;
  }
  // A dot is a sum over all tiles, so then one block visits them in turn.
  const int tile_blocks = walk.product.has_dots ? 1 : std::min(walk.shape.tiles, 65535);
  launch_in(chain, "walk_rows", kernel, dim3(walk.schedule.blocks, tile_blocks), kWalkThreads,
            walk);
}

template <class T, int V>
void launch_deep_walk(const Walk& walk, LaunchChain& chain) {
  if (walk.shape.lane_packets == 2) return launch_walk<T, V, 2, false>(walk, chain);
  launch_walk<T, V, 1, false>(walk, chain);
}

}  // namespace backcheck::gpu
