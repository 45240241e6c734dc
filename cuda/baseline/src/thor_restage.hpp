#pragma once

#include "thor/blocks.hpp"

namespace backcheck::gpu::baseline {

/// Copies each block from one layout to another, and reads no padding. If `pads`, the target has
/// room for whole blocks and gets zeros in their padding.
void restage(const BlockGrid& grid, const Blocks& from, const MutableBlocks& to, bool pads,
             cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
