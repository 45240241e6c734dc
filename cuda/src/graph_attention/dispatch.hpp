// Which kernel serves a pass, and how it maps columns to lanes and edges to blocks.
//
// Which columns a lane holds depends only on the shapes, so the backward gets the forward's scores
// bit for bit at any alignment. Each tile of a head wider than 256 works the whole score out again,
// so there the work grows with the square of the width.
#pragma once

#include <backcheck/core/graph_attention.hpp>

#include "segments/tiling.hpp"

namespace backcheck::gpu::attention {

/// `single` is `additive` with D = 1, as in GAT: each lane of a head has the whole score.
enum class Kind : std::uint8_t { dot, additive, single };

/// How much a kernel must branch on.
enum class Generality : std::uint8_t {
  plain,    ///< as `regular`, and no input lies along the edges
  regular,  ///< keys and values are packed, and a head fits in one tile
  general,
};

/// The elements of a head that one lane holds.
constexpr int lane_elements(std::size_t element_bytes) { return element_bytes == 8 ? 4 : 8; }

struct Dispatch {
  Kind kind;
  bool keys_are_packed;  ///< every head of every such tensor starts on 16 bytes
  bool values_are_packed;
  Generality generality;
  /// It follows from the shapes alone. So a score's terms are added in one order, whatever the
  /// alignment, and the backward gets the forward's bits.
  Tiling tiling;
};

/// These need at least one head.
Dispatch dispatch_forward(const GraphAttentionArgs& args);
Dispatch dispatch_by_source(const GraphAttentionGradArgs& args);
/// Its pass reads neither `edge_value` nor `keep`.
Dispatch dispatch_by_destination(const GraphAttentionGradArgs& args);

/// The partial results that pass between the blocks of a pass.
std::size_t carry_bytes(const Tiling& tiling, DType dtype);

}  // namespace backcheck::gpu::attention
