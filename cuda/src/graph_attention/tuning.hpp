// Tuning of graph attention, as plain data.
#pragma once

#include "segments/tuning.hpp"

namespace backcheck::gpu::attention {

inline constexpr int kBlockThreads = tuning::kRowwiseThreads;

/// Small graphs get shorter runs, until there are about this many blocks.
inline constexpr int kTargetBlocks = 2048;
inline constexpr int kLeastRun = 4;

struct PassTuning {
  int batch;       ///< edges whose loads a lane has in flight at once
  int min_blocks;  ///< that should fit on a multiprocessor
};

/// For float32 and for the 16-bit types, and in each by Kind: dot, additive, single. On an H100,
/// longer batches lost up to 25%: their registers cost more warps than their loads gained.
using PassTunings = PassTuning[2][3];  // NOLINT(modernize-avoid-c-arrays): device code reads it
inline constexpr PassTunings kForward{{{2, 6}, {2, 5}, {2, 8}}, {{2, 6}, {2, 5}, {4, 6}}};
inline constexpr PassTunings kBySource{{{2, 4}, {2, 4}, {2, 6}}, {{2, 4}, {1, 5}, {2, 6}}};
inline constexpr PassTunings kByDestination{{{2, 8}, {4, 5}, {4, 8}}, {{4, 6}, {2, 7}, {4, 8}}};
/// Inputs along the edges take registers of their own.
inline constexpr int kBlocksWithEdgeInputs = 4;
/// For operands that are not regular.
inline constexpr PassTuning kGeneral{1, 4};

}  // namespace backcheck::gpu::attention
