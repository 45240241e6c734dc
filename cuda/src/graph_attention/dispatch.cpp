#include "graph_attention/dispatch.hpp"

#include "graph_attention/tuning.hpp"

namespace backcheck::gpu::attention {
namespace {

bool is_packed(const TensorView& view) {
  const std::int64_t head_bytes =
      view.shape[view.shape.rank() - 1] * static_cast<std::int64_t>(size_of(view.dtype));
  return head_bytes > 0 && head_bytes % kWideBytes == 0 && is_wide_aligned(view.data);
}

template <class View>
bool is_packed(const std::optional<View>& view) {
  return !view || is_packed(TensorView(*view));
}

bool are_packed(const auto&... views) { return (is_packed(views) && ...); }

Kind kind_of(const AttentionInputs& in) {
  if (in.score == Score::dot) return Kind::dot;
  return in.query.shape[2] == 1 && in.query.dtype != DType::float64 ? Kind::single : Kind::additive;
}

Tiling tiling_of(const AttentionInputs& in, std::int64_t width) {
  const int elements = lane_elements(size_of(in.query.dtype));
  const int edges = narrow_count("edges", in.src_index.shape[0]);
  width = std::max<std::int64_t>(width, 1);
  narrow_width(in.query.shape[1] * width);
  Tiling t = Tiling::of({.packet = elements,
                         .heads = static_cast<int>(in.query.shape[1]),
                         .head_packets = static_cast<int>(ceil_div(width, elements))},
                        1);
  const int groups = kBlockThreads >> t.group_lanes_log2;
  const std::int64_t run =
      ceil_div(std::int64_t{edges} * t.tiles, std::int64_t{kTargetBlocks} * groups);
  t.run =
      static_cast<int>(std::clamp<std::int64_t>(run, kLeastRun, tuning::kMaxRowwiseEdges / groups));
  t.block_edges = t.run * groups;
  t.edge_blocks = t.most_edge_blocks = static_cast<int>(ceil_div(edges, t.block_edges));
  narrow_count("thread blocks for these edges and features", t.blocks());
  return t;
}

Generality generality_of(const AttentionInputs& in, const Tiling& tiling, bool is_all_packed,
                         bool reads_edges) {
  if (!is_all_packed || tiling.tiles_per_head > 1 || in.query.dtype == DType::float64) {
    return Generality::general;
  }
  return reads_edges ? Generality::regular : Generality::plain;
}

Dispatch over_whole_heads(const AttentionInputs& in, bool other_keys, bool other_values) {
  const Kind kind = kind_of(in);
  const bool keys = other_keys && are_packed(in.query, in.key, in.edge_key, in.weight);
  const bool values = other_values && are_packed(in.value, in.edge_value);
  const Tiling tiling = tiling_of(in, std::max(in.key.shape[2], in.value.shape[2]));
  return {kind, keys, values,
          generality_of(in, tiling, (keys || kind == Kind::single) && values,
                        in.edge_key || in.edge_value || in.bias || in.keep),
          tiling};
}

}  // namespace

Dispatch dispatch_forward(const GraphAttentionArgs& args) {
  return over_whole_heads(args.inputs, true, is_packed(TensorView(args.out)));
}

Dispatch dispatch_by_source(const GraphAttentionGradArgs& args) {
  return over_whole_heads(
      args.inputs, are_packed(args.key_grad, args.edge_key_grad),
      are_packed(args.out, args.out_grad, args.value_grad, args.edge_value_grad));
}

Dispatch dispatch_by_destination(const GraphAttentionGradArgs& args) {
  const AttentionInputs& in = args.inputs;
  const Kind kind = kind_of(in);
  const bool keys = are_packed(in.query, in.key, in.edge_key, in.weight, args.query_grad);
  const Tiling tiling = tiling_of(in, in.key.shape[2]);
  return {kind, keys, false,
          generality_of(in, tiling, keys || kind == Kind::single, in.edge_key || in.bias), tiling};
}

std::size_t carry_bytes(const Tiling& tiling, DType dtype) {
  const std::size_t lane_bytes = accumulator_size(dtype) * 2 * tiling.packet;
  return (carry_rows(tiling) * tiling.tiles << tiling.group_lanes_log2) * lane_bytes;
}

}  // namespace backcheck::gpu::attention
