#include "walk/planned_product.hpp"

#include "walk/tuning.hpp"

namespace backcheck::gpu {
namespace {

using namespace walk_tuning;

WarmRange warm_range(const void* data, std::int64_t bytes) {
  if (data == nullptr || bytes > kMaxWarmBytes) return {};
  return {static_cast<const char*>(data), static_cast<int>(bytes)};
}

bool has_values(const Product& product) { return product.has_weights || product.has_dots; }

Spread spread_of(const PlannedRows& rows, const PlanStatistics& plan) {
  return !plan.is_scattered && rows.census[0] == rows.row_count ? Spread::even : Spread::uneven;
}

/// At any alignment and for any pattern, so that a workspace depends on no pointer and no data.
bool may_have_tiles(const Product& product, const WalkSizes& sizes) {
  for (const int alignment : {1, 4, 8, 16}) {
    for (const Spread spread : {Spread::even, Spread::uneven}) {
      const PatternSize size{sizes.entries, sizes.rows, sizes.neighbor_rows, spread};
      if (WalkShape::of(product, size, alignment).tiles > 1) return true;
    }
  }
  return false;
}

}  // namespace

PlannedProduct::PlannedProduct(const Product& product, const WalkSizes& sizes, Carver& memory)
    : product_(product), sizes_(sizes) {
  const int entries = sizes.entries;
  const std::size_t accumulator = accumulator_size(product.dtype);
  if (product.has_sums) {
    const bool has_winners =
        product.combination == Combination::extreme && product.ties != Ties::all;
    const std::size_t total = accumulator + (has_winners ? sizeof(unsigned) : 0);
    partial_sums_ = memory.take<std::byte>(most_split_blocks(entries) * product.width * total);
  }
  if (product.has_dots && may_have_tiles(product, sizes))
    partial_dots_ = memory.take<std::byte>(entries * accumulator);
  // Under `first` the walk needs each entry's stored position, which routing hides.
  if (has_values(product) && sizes.is_permuted && entries >= kMinRoutedEntries &&
      product.ties != Ties::first) {
    const std::size_t bytes = entries * size_of(product.dtype);
    walked_values_ = memory.take<std::byte>(bytes);
    spare_values_ = product.has_dots ? product.dots : memory.take<std::byte>(bytes);
  }
}

Walk PlannedProduct::walk_over(const PlannedRows& rows, const WalkShape& shape) const {
  Walk walk{
      .product = product_,
      .shape = shape,
      .tasks = rows.tasks,
      .neighbors = rows.neighbors,
      .stored_at = has_values(product_) || product_.ties == Ties::first ? rows.stored_at : nullptr,
      .index_shift = rows.index_shift,
      .neighbor_limit = sizes_.wraps_neighbors ? sizes_.neighbor_rows : 0,
      .partial_sums = partial_sums_,
      .partial_dots = partial_dots_,
      .schedule = Schedule::of(rows.census, shape),
      .ranks = rows.ranks};
  if (is_routed(rows)) {
    walk.product.weights = product_.has_weights ? walked_values_ : nullptr;
    walk.product.dots = walked_values_;
    walk.stored_at = nullptr;
  }
  const auto element = static_cast<std::int64_t>(size_of(product_.dtype));
  const std::int64_t entries = rows.entry_count;
  const auto warm_dense = [&](const void* data, int row_count) {
    return warm_range(row_count <= entries ? data : nullptr, element * row_count * product_.width);
  };
  walk.warm[0] = warm_range(walk.neighbors, 4 * entries << rows.index_shift);
  walk.warm[1] = warm_range(rows.index_shift == 0 ? walk.stored_at : nullptr, 4 * entries);
  walk.warm[2] = warm_range(walk.product.weights, element * entries);
  walk.warm[3] = warm_dense(product_.gathered, sizes_.neighbor_rows);
  walk.warm[4] = warm_dense(product_.own, rows.row_count);
  return walk;
}

void PlannedProduct::launch(const PlannedRows& rows, const PlanStatistics& plan,
                            LaunchChain& chain) const {
  const bool is_masked = plan.masks_short_rows && product_.ties != Ties::all;
  const WalkShape shape = WalkShape::of(product_,
                                        {rows.entry_count, rows.row_count, sizes_.neighbor_rows,
                                         spread_of(rows, plan), rows.gathers_far, is_masked},
                                        product_.alignment());
  Walk walk =
      walk_over(rows, in_one_wave(shape, product_.dtype, rows.census, plan.multiprocessors));
  walk.product.masks_short_rows = is_masked;
  const auto& [stored, walked] = rows.routes;
  if (product_.has_weights && is_routed(rows)) {
    move_values({stored, walked, product_.weights, spare_values_, walked_values_, rows.entry_count,
                 product_.dtype},
                chain);
  }
  if (product_.combination == Combination::extreme) {
    launch_extreme_walk(walk, chain);
  } else if (product_.combination == Combination::winning) {
    launch_winning_walk(walk, chain);
  } else if (shape.packet * size_of(product_.dtype) == kWideBytes) {
    launch_wide_walk(walk, chain);
  } else {
    launch_narrow_walk(walk, chain);
  }
  if (product_.has_dots && is_routed(rows)) {
    move_values({walked, stored, walked_values_, walked_values_, product_.dots, rows.entry_count,
                 product_.dtype},
                chain);
  }
}

}  // namespace backcheck::gpu
