#include <algorithm>
#include <bit>
#include <cmath>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

enum class Spread : std::uint8_t { uniform, power_law, hub, equal_runs, few_rows };

std::vector<std::int64_t> draw_ends(Draw& draw, std::int64_t count, std::int64_t rows) {
  const auto spread = draw.weighted<Spread>({{35, Spread::uniform},
                                             {20, Spread::power_law},
                                             {20, Spread::hub},
                                             {13, Spread::equal_runs},
                                             {12, Spread::few_rows}});
  const auto hub = draw.one_of<std::int64_t>({0, rows - 1, draw.below(rows)});
  const auto hub_percent = draw.one_of<std::int64_t>({60, 90, 100});
  // Runs that end on, just before or just after the edge of a power-of-two tile.
  const std::int64_t run = std::max<std::int64_t>(1, draw_size(draw, count));
  std::vector<std::int64_t> ends(count);
  for (std::int64_t k = 0; k < count; ++k) {
    switch (spread) {
      case Spread::uniform: ends[k] = draw.below(rows); break;
      case Spread::power_law: {
        const double rank = std::pow(static_cast<double>(rows + 1), draw.uniform()) - 1;
        ends[k] = (hub + static_cast<std::int64_t>(rank)) % rows;
        break;
      }
      case Spread::hub: ends[k] = draw.below(100) < hub_percent ? hub : draw.below(rows); break;
      case Spread::equal_runs: ends[k] = k / run % rows; break;
      case Spread::few_rows: ends[k] = (hub + draw.below(3) * (rows / 3)) % rows; break;
    }
  }
  return ends;
}

void reorder(EdgeList& edges, const std::vector<std::int64_t>& order) {
  EdgeList reordered;
  for (const std::int64_t k : order) {
    reordered.src.push_back(edges.src[k]);
    reordered.dst.push_back(edges.dst[k]);
  }
  edges = std::move(reordered);
}

}  // namespace

EdgeList draw_edges(Draw& draw, std::int64_t count, std::int64_t src_rows, std::int64_t dst_rows) {
  if (count == 0) return {};
  EdgeList edges{draw_ends(draw, count, src_rows), draw_ends(draw, count, dst_rows)};
  const bool with_loops = draw.percent(10);
  const bool with_repeats = draw.percent(12);
  for (std::int64_t k = 0; k < count; ++k) {
    if (with_loops && edges.src[k] < dst_rows && draw.below(2) == 0) edges.dst[k] = edges.src[k];
    if (with_repeats && k > 0 && draw.below(3) != 0) {
      edges.src[k] = edges.src[k - 1];
      edges.dst[k] = edges.dst[k - 1];
    }
  }
  std::vector<std::int64_t> order = draw.permutation(count);
  if (draw.percent(20)) {
    const auto& key = draw.percent(50) ? edges.src : edges.dst;
    std::ranges::stable_sort(order, {}, [&](std::int64_t k) { return key[k]; });
    // All but sorted, which a test of only some edges takes for sorted.
    const std::int64_t stray = draw.below(count);
    if (draw.percent(20)) std::swap(order[stray], order[draw.below(count)]);
  }
  reorder(edges, order);
  return edges;
}

void trim_to_power_of_two_degrees(EdgeList& edges, std::int64_t dst_rows) {
  std::vector<std::uint64_t> room(dst_rows);
  for (const std::int64_t d : edges.dst) ++room[d];
  for (std::uint64_t& degree : room) degree = std::bit_floor(degree);
  std::vector<std::int64_t> kept;
  for (std::int64_t k = 0; k < std::ssize(edges.dst); ++k) {
    if (room[edges.dst[k]] == 0) continue;
    --room[edges.dst[k]];
    kept.push_back(k);
  }
  reorder(edges, kept);
}

}  // namespace backcheck::harness
