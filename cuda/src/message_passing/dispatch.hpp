// Chooses a kernel and its tiling from shapes and alignment alone.
#pragma once

#include <array>

#include "message_passing/features.hpp"
#include "segments/row_output.hpp"

namespace backcheck::gpu {

enum class EdgeLayout : std::uint8_t {
  per_feature,  ///< y has an element for each element of a packet
  per_head,     ///< one element of y serves a whole packet
  /// A product of floats. In the forward, one element of x serves a whole packet. In the backward,
  /// each operand is stretched along one axis at most.
  outer,
  outer_products,  ///< [C, 1] times [1, L], for L in kOuterLengths
  general,         ///< backward only: any other broadcast
};

/// The numbers of spherical harmonics of one degree, or of all up to one, and a usual radial basis.
inline constexpr std::array kOuterLengths{3, 4, 5, 7, 8, 9, 16};
/// The channels that a lane holds in their forward.
inline constexpr int kOuterChannels = 4;
/// A longer one's totals, with their winners, would not fit in a block's shared memory.
inline constexpr int kMostOuterWinnersLength = 5;

struct Dispatch {
  Features features;
  EdgeLayout layout;
  Tiling tiling;
  /// The size of a row of y_grad if that is better routed, given a plan with routes; else 0.
  int routed_bytes = 0;
  /// In the outer backward: each element of x is stretched over whole packets.
  bool stretches_over_packets = false;

  /// In the outer and general layouts, the lanes that share an element of y.
  int y_lanes_log2() const {
    return std::max(0, tiling.group_lanes_log2 - ceil_log2(features.y.width));
  }
};

/// These take at least one edge and one feature. `aligned`: all pointers allow wide loads.
Dispatch dispatch(const SendUeRecvArgs& args, bool aligned);
Dispatch dispatch(const SendUeRecvGradArgs& args, bool aligned);

/// Whether y_grad is left to `launch_y_grad_in_order`. It depends on no pointer.
bool writes_y_grad_in_order(const SendUeRecvGradArgs& args);

/// Whether the pointers that a kernel would load packets through allow wide loads.
bool is_aligned(const SendUeRecvArgs& args);
bool is_aligned(const SendUeRecvGradArgs& args);

inline bool breaks_ties(const SendUeRecvGradArgs& args) {
  return is_extreme(args.messages.reduce_op) && args.ties != Ties::all;
}
inline bool lacks_winners(const SendUeRecvGradArgs& args) {
  return breaks_ties(args) && !args.winners;
}

/// The forward once more, for its winners alone.
inline SendUeRecvArgs forward_of(const SendUeRecvGradArgs& args, unsigned* winners) {
  const Shape& shape = args.out_grad.shape;
  return {.messages = args.messages,
          .out = {nullptr, args.out_grad.dtype, shape},
          .winners = MutableTensorView{winners, DType::int32, shape},
          .ties = args.ties};
}

}  // namespace backcheck::gpu
