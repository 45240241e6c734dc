#include "thor/blocking.hpp"
#include "thor/family.hpp"

namespace backcheck::properties::thor {
namespace {

using Positions = std::vector<std::int64_t>;

/// One side of the gradient, before and after some of it is kept.
struct Side {
  Blocking before;
  Positions kept;
  Blocking after;

  Side(const Blocking& whole, Positions positions, std::int64_t split_dim)
      : before(whole), kept(std::move(positions)), after{std::ssize(kept), split_dim} {}

  std::int64_t old_block(std::int64_t block) const {
    return kept[block * after.side()] / before.split_dim;
  }

  /// Where each element of a block's new factor comes from, in the old factor at `matrix`. Padding
  /// takes that factor's last element, which keeps a NaN there.
  void add_factor(std::int64_t block, std::int64_t matrix, Positions& sources) const {
    const auto old_offset = [&](std::int64_t offset) {
      const std::int64_t position = block * after.side() + offset;
      return position < after.size ? kept[position] % before.split_dim : before.side() - 1;
    };
    for (std::int64_t i = 0; i < after.side() * after.side(); ++i) {
      sources.push_back((matrix * before.side() + old_offset(i / after.side())) * before.side() +
                        old_offset(i % after.side()));
    }
  }
};

std::pair<Blocking, Blocking> blockings(const Case& c) {
  const Shape& shape = c.input("gradient").shape();
  const std::int64_t split_dim = factors_of(Call::reading(c)).split_dim;
  return {{shape[0], split_dim}, {shape[1], split_dim}};
}

/// Cuts the case down to these rows and columns. Returns, by input, where each element was before.
ByName<Positions> keep(Case& c, Positions kept_rows, Positions kept_cols, std::int64_t split_dim) {
  const auto [whole_rows, whole_cols] = blockings(c);
  const Side rows(whole_rows, std::move(kept_rows), split_dim);
  const Side cols(whole_cols, std::move(kept_cols), split_dim);
  ByName<Positions> sources;
  Positions& elements = sources["gradient"];
  for (const std::int64_t row : rows.kept) {
    for (const std::int64_t col : cols.kept) elements.push_back(row * whole_cols.size + col);
  }
  const std::int64_t bh = rows.after.blocks();
  const std::int64_t bw = cols.after.blocks();
  for (std::int64_t i = 0; i < bh; ++i) {
    rows.add_factor(i, rows.old_block(i), sources["matrix_a"]);
    for (std::int64_t j = 0; j < bw; ++j) {
      cols.add_factor(j, rows.old_block(i) * whole_cols.blocks() + cols.old_block(j),
                      sources["matrix_g"]);
    }
  }
  const std::int64_t h = rows.after.side();
  const std::int64_t w = cols.after.side();
  for (auto& [name, tensor] : c.inputs) {
    if (name == "matrix_a") {
      tensor = tensor.gather(sources[name], {bh, h, h});
    } else if (name == "matrix_g") {
      tensor = tensor.gather(
          sources[name], tensor.shape().rank() == 3 ? Shape{bh * bw, w, w} : Shape{bh, bw, w, w});
    } else {
      tensor = tensor.gather(elements, {rows.after.size, cols.after.size});
    }
  }
  c.attributes.set("split_dim", split_dim);
  return sources;
}

/// The positions for which `is_kept` holds.
Positions positions_where(std::int64_t size, const std::function<bool(std::int64_t)>& is_kept) {
  Positions positions = all_positions(size);
  std::erase_if(positions, std::not_fn(is_kept));
  return positions;
}

/// The whole is its blocks, each computed alone.
std::optional<Relation> block_by_block(const Case& c, Draw& /*draw*/) {
  constexpr std::int64_t kMostBlocks = 9;
  const auto [rows, cols] = blockings(c);
  const std::int64_t blocks = rows.blocks() * cols.blocks();
  if (blocks < 2 || blocks > kMostBlocks) return std::nullopt;
  const std::int64_t split = rows.split_dim;
  Relation relation;
  for (std::int64_t b = 0; b < blocks; ++b) {
    const std::int64_t i = b / cols.blocks();
    const std::int64_t j = b % cols.blocks();
    ByName<Positions> sources =
        keep(relation.variants.emplace_back(c),
             positions_where(rows.size, [&](auto row) { return row / split == i; }),
             positions_where(cols.size, [&](auto col) { return col / split == j; }), split);
    for (const std::string& output : c.outputs) {
      const std::string like = output == "out" ? "gradient" : output.substr(0, output.rfind('_'));
      relation.terms.push_back({static_cast<std::size_t>(b), output, 1, sources[like]});
    }
  }
  return relation;
}

}  // namespace

std::vector<Axis> axes(const Case& c) {
  using Kept = std::span<const std::int64_t>;
  const std::int64_t height = c.input("gradient").shape()[0];
  const std::int64_t width = c.input("gradient").shape()[1];
  const std::int64_t split = blockings(c).first.split_dim;
  const auto cut_rows = [=](Case& copy, Kept kept) {
    keep(copy, {kept.begin(), kept.end()}, all_positions(width), split);
  };
  const auto cut_cols = [=](Case& copy, Kept kept) {
    keep(copy, all_positions(height), {kept.begin(), kept.end()}, split);
  };
  const auto cut_every_block = [=](Case& copy, Kept kept) {
    if (kept.empty()) return copy.attributes.set("split_dim", 0);  // which is then refused
    const auto is_kept = [&](auto i) { return std::ranges::binary_search(kept, i % split); };
    keep(copy, positions_where(height, is_kept), positions_where(width, is_kept), std::ssize(kept));
  };
  return {{.size = height, .cut_rest = cut_rows},
          {.size = width, .cut_rest = cut_cols},
          {.size = std::min(split, std::max(height, width) + 1), .cut_rest = cut_every_block}};
}

Law block_law() { return {"blocks", block_by_block}; }

}  // namespace backcheck::properties::thor
