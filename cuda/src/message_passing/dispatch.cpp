#include "message_passing/dispatch.hpp"

#include "segments/edge_routes.hpp"
#include "segments/tuning.hpp"

namespace backcheck::gpu {
namespace {

int edge_count(const Messages& messages) {
  return narrow_count("edges", messages.src_index.shape[0]);
}

int packet_for(const Features& features, DType dtype, bool aligned) {
  const int wide = wide_packet(dtype);
  if (!aligned || wide == 1 || features.stretches_innermost(features.x)) return 1;
  if (features.innermost() % wide == 0) return wide;
  return features.innermost() % (wide / 2) == 0 ? wide / 2 : 1;
}

bool stretches_x_over_packets(const Messages& m, const Features& features, bool aligned) {
  const int wide = wide_packet(m.x.dtype);
  return aligned && wide > 1 && m.message_op == MessageOp::mul &&
         features.stretches_innermost(features.x) && features.innermost() % wide == 0;
}

bool has_outer_products(const Messages& m, const Features& features, bool aligned) {
  const int wide = wide_packet(m.x.dtype);
  return aligned && wide > 1 && m.message_op == MessageOp::mul && features.rank() == 2 &&
         features.stretches_innermost(features.x) && features.y.width == features.innermost() &&
         features.x.width % wide == 0 && std::ranges::count(kOuterLengths, features.y.width) > 0;
}

template <class View>
bool absent_or_aligned(const std::optional<View>& view) {
  return !view || is_wide_aligned(view->data);
}

/// One element of y a packet is a narrow load, so it may lie anywhere.
bool loads_y_in_packets(const Messages& messages) {
  const Features features = Features::of(messages);
  return !features.stretches_innermost(features.y);
}

Tiling plain_tiling(const Messages& m, const Features& features, int packet) {
  const bool shares_lines = features.width * size_of(m.x.dtype) % kLineBytes != 0;
  return Tiling::of({.packet = packet,
                     .head_packets = features.width / packet,
                     .runs_tiles_together = m.y && features.y.stretch == 1 && shares_lines},
                    edge_count(m));
}

Dispatch per_head_dispatch(const SendUeRecvGradArgs& args, const Features& features, int packet) {
  const int edges = edge_count(args.messages);
  const int sum_bytes = args.y_grad ? static_cast<int>(size_of(args.y_grad->dtype)) : 0;
  const Tiling tiling = Tiling::of({.packet = packet,
                                    .heads = features.y.width,
                                    .head_packets = features.y.stretch / packet,
                                    .head_sum_bytes = sum_bytes},
                                   edges);
  const std::int64_t row_bytes = std::int64_t{features.y.width} * sum_bytes;
  const bool block_has_whole_rows = tiling.tiles_per_block == tiling.tiles;
  const bool routed = block_has_whole_rows && gains_from_routing(edges, row_bytes);
  return {features, EdgeLayout::per_head, tiling, routed ? static_cast<int>(row_bytes) : 0};
}

}  // namespace

Dispatch dispatch(const SendUeRecvArgs& args, bool aligned) {
  const Features features = Features::of(args.messages);
  const DType dtype = args.messages.x.dtype;
  if (stretches_x_over_packets(args.messages, features, aligned)) {
    return {features, EdgeLayout::outer,
            Tiling::of(
                {.packet = wide_packet(dtype), .head_packets = features.width / wide_packet(dtype)},
                edge_count(args.messages))};
  }
  if (has_outer_products(args.messages, features, aligned) &&
      (!args.winners || features.y.width <= kMostOuterWinnersLength)) {
    return {features, EdgeLayout::outer_products,
            Tiling::of({.packet = kOuterChannels * features.y.width,
                        .head_packets = features.x.width / kOuterChannels},
                       edge_count(args.messages))};
  }
  const int packet = packet_for(features, dtype, aligned);
  return {features,
          features.stretches_innermost(features.y) ? EdgeLayout::per_head : EdgeLayout::per_feature,
          plain_tiling(args.messages, features, packet)};
}

Dispatch dispatch(const SendUeRecvGradArgs& args, bool aligned) {
  const Features features = Features::of(args.messages);
  const int edges = edge_count(args.messages);
  const int packet = packet_for(features, args.messages.x.dtype, aligned);
  if (features.x.stretch == 1 && features.y.stretch == 1) {
    return {features, EdgeLayout::per_feature, plain_tiling(args.messages, features, packet)};
  }
  if (features.x.stretch == 1 && features.y.stretch == features.innermost() &&
      features.stretches_innermost(features.y)) {
    return per_head_dispatch(args, features, packet);
  }
  const Messages& m = args.messages;
  if (const int wide = wide_packet(m.x.dtype);
      has_outer_products(m, features, aligned) && features.x.width <= wide * kWarpSize) {
    return {features, EdgeLayout::outer_products,
            Tiling::of({.packet = wide, .head_packets = features.x.width / wide}, edges)};
  }
  // Each element of x is a head. Where x has few, spare lanes share out each one's stretch.
  const int spare = std::max(1, kWarpSize >> std::min(ceil_log2(features.x.width), 5));
  const bool is_outer =
      m.message_op == MessageOp::mul && !is_integer(m.x.dtype) &&
      std::max(features.x.stretch_offset.rank, features.y.stretch_offset.rank) <= 1;
  return {
      features, is_outer ? EdgeLayout::outer : EdgeLayout::general,
      Tiling::of({.heads = features.x.width, .min_head_lanes = std::min(spare, features.x.stretch)},
                 edges),
      0, is_outer && stretches_x_over_packets(m, features, aligned)};
}

bool writes_y_grad_in_order(const SendUeRecvGradArgs& args) {
  const Messages& m = args.messages;
  const std::int64_t width = args.out_grad.shape.row().elements();
  const auto row_bytes = static_cast<std::int64_t>(width * size_of(m.x.dtype));
  if (!args.y_grad || is_extreme(m.reduce_op) || wide_packet(m.x.dtype) == 1 ||
      m.x.shape.row().elements() != width || args.y_grad->shape.row().elements() != width ||
      width < wide_packet(m.x.dtype) || row_bytes % kSectorBytes == 0) {
    return false;
  }
  if (!args.x_grad) return true;
  const bool gathers_x = m.message_op == MessageOp::mul || m.message_op == MessageOp::div;
  const bool is_dear =
      gathers_x && row_bytes % kWideBytes == 0 && row_bytes > tuning::kRaggedWriteBytes;
  return !is_dear && edge_count(m) >= tuning::kMinInOrderEdges;
}

bool is_aligned(const SendUeRecvArgs& args) {
  const Messages& m = args.messages;
  return is_wide_aligned(m.x.data) && is_wide_aligned(args.out.data) &&
         absent_or_aligned(args.winners) && (absent_or_aligned(m.y) || !loads_y_in_packets(m));
}

bool is_aligned(const SendUeRecvGradArgs& args) {
  const Messages& m = args.messages;
  return is_wide_aligned(m.x.data) && is_wide_aligned(args.out_grad.data) &&
         absent_or_aligned(args.out) && absent_or_aligned(args.winners) &&
         absent_or_aligned(args.x_grad) &&
         ((absent_or_aligned(m.y) && absent_or_aligned(args.y_grad)) || !loads_y_in_packets(m));
}

}  // namespace backcheck::gpu
