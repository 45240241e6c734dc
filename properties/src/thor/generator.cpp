#include <cmath>

#include <backcheck/core/error.hpp>

#include "common/scales.hpp"
#include "thor/blocking.hpp"
#include "thor/family.hpp"

namespace backcheck::properties::thor {
namespace {

/// The least and the most of split_dim, and the most blocks each way. The work grows with the cube
/// of a block's side, so large blocks are rare.
struct Scale {
  std::int64_t least_split;
  std::int64_t most_split;
  std::int64_t block_rows;
  std::int64_t block_cols;
};

Scale draw_scale(Draw& draw) {
  const Scale vast = draw.percent(50) ? Scale{1, 2, 1, kVast} : Scale{1, 2, kVast, 1};
  return in_turn<Scale>(draw, {1, 4, 4, 4},
                        {{100, {3, 17, 3, 3}},
                         {34, {17, 33, 2, 2}},
                         {7, {33, 65, 1, 2}},
                         {5, {33, 65, 2, 1}},
                         {2, {65, 127, 1, 1}},
                         {3, {128, 128, 1, 1}},
                         {1, {128, 128, 2, 1}},
                         {1, {128, 128, 1, 2}},
                         {1, {129, 136, 1, 1}},
                         {5, {1, 8, 40, 40}},
                         {1, {17, 24, 12, 12}},
                         {1, vast}});
}

std::int64_t draw_split(Draw& draw, const Scale& scale) {
  const std::int64_t any = draw.between(scale.least_split, scale.most_split);
  const std::int64_t wide = any / 8 * 8;
  return wide >= scale.least_split && draw.percent(50) ? wide : any;
}

/// Below, at or just past a whole number of blocks, or anywhere within the last.
std::int64_t draw_side(Draw& draw, const Where& where, std::string_view name, std::int64_t split,
                       std::int64_t most_blocks) {
  if (const auto fixed = where.draw_count(draw, name)) return *fixed;
  constexpr std::int64_t kMostBlockSide = 264;
  const std::int64_t side = std::min(split, kMostBlockSide);
  const std::int64_t whole = draw_size(draw, most_blocks) * side;
  if (whole == 0) return 0;
  return draw.weighted<std::int64_t>({{25, whole},
                                      {12, whole + 1},
                                      {12, std::max<std::int64_t>(whole - 1, 1)},
                                      {51, whole - side + draw_width(draw, side)}});
}

/// Fills the rows and columns that meet only padding, which must not be read. Of the factor's
/// matrices, those that `is_last` picks have any.
void poison_padding(Tensor& factor, const Blocking& blocking,
                    const std::function<bool(std::int64_t)>& is_last) {
  const std::int64_t side = blocking.side();
  for (std::int64_t i = 0; i < factor.size(); ++i) {
    if (std::max(i % side, i / side % side) >= blocking.rest() && is_last(i / side / side)) {
      factor.set(i, NAN);
    }
  }
}

struct Facts {
  Blocking rows;
  Blocking cols;
  bool has_flat_g = false;
  bool has_poison = false;
};

Classes classes_of(const Facts& f) {
  const auto& [rows, cols, has_flat_g, has_poison] = f;
  const std::int64_t split = rows.split_dim;
  const std::int64_t side = std::max(rows.side(), cols.side());
  return {{"an empty gradient", rows.size == 0 || cols.size == 0},
          {"split_dim 1", split == 1},
          {"blocks of 128", rows.side() == 128 && cols.side() == 128},
          {"blocks of over 128", side > 128},
          {"rows below a block", rows.size > 0 && rows.size < split},
          {"columns below a block", cols.size > 0 && cols.size < split},
          {"rows just past a block", rows.is_padded() && rows.rest() == 1},
          {"columns just past a block", cols.is_padded() && cols.rest() == 1},
          {"padded both ways", rows.is_padded() && cols.is_padded()},
          {"NaN where only padding is met", has_poison && (rows.is_padded() || cols.is_padded())},
          {"unequal block counts above 1",
           rows.blocks() != cols.blocks() && std::min(rows.blocks(), cols.blocks()) > 1},
          {"over 65,535 blocks", rows.blocks() * cols.blocks() > 65'535},
          {"matrix_g of rank 3", has_flat_g}};
}

}  // namespace

Classes all_classes() { return classes_of({}); }

Classes classify(const Case& c) {
  const ThorFactors f = factors_of(Call::reading(c));
  return classes_of({{f.gradient.shape[0], f.split_dim},
                     {f.gradient.shape[1], f.split_dim},
                     f.matrix_g.shape.rank() == 3});
}

Generated generate(Pass pass, Draw& draw, const Request& request) {
  const Where& where = request.where;
  Scale scale = draw_scale(draw);
  const bool is_vast = std::max(scale.block_rows, scale.block_cols) == kVast;
  const auto fixed_split = where.draw_count(draw, "split_dim");
  const std::int64_t split = fixed_split ? *fixed_split : draw_split(draw, scale);
  if (split < 1) throw InvalidArgument("--where split_dim", "1 or more", "0");
  if (split > scale.most_split) scale.block_rows = scale.block_cols = 2;
  const Facts facts{{draw_side(draw, where, "rows", split, scale.block_rows), split},
                    {draw_side(draw, where, "cols", split, scale.block_cols), split},
                    draw.percent(40),
                    draw.percent(50)};
  const std::int64_t bh = facts.rows.blocks();
  const std::int64_t bw = facts.cols.blocks();
  const std::int64_t h = facts.rows.side();
  const std::int64_t w = facts.cols.side();
  const Shape shape{facts.rows.size, facts.cols.size};

  Generated generated{{request.dtype, {}, {{"split_dim", split}}, {"out"}}};
  Case& c = generated.c;
  std::vector<std::pair<std::string, Shape>> operands{
      {"matrix_a", {bh, h, h}},
      {"gradient", shape},
      {"matrix_g", facts.has_flat_g ? Shape{bh * bw, w, w} : Shape{bh, bw, w, w}}};
  if (pass == Pass::backward) {
    operands.emplace_back("out_grad", shape);
    c.outputs = {"gradient_grad", "matrix_a_grad", "matrix_g_grad"};
    if (!is_vast) c.outputs = draw_outputs(draw, c.outputs);
  }
  draw_operands(draw, operands, draw_values_for(draw, c.dtype, is_vast), generated);
  if (facts.has_poison) {
    poison_padding(c.inputs.at("matrix_a"), facts.rows, [&](auto i) { return i == bh - 1; });
    poison_padding(c.inputs.at("matrix_g"), facts.cols, [&](auto i) { return i % bw == bw - 1; });
  }
  add_reached(generated, classes_of(facts));
  return generated;
}

}  // namespace backcheck::properties::thor
