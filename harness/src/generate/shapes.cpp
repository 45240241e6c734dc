#include <algorithm>
#include <bit>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

constexpr std::int64_t kMostAxes = 4;
constexpr int kFavouredPercent = 30;
constexpr std::int64_t kGridEnd = 65'535;

/// Such limits are rare and costly, and are there to pass the end of a grid's dimension.
bool is_vast(std::int64_t most) { return most > kGridEnd + 2; }

std::int64_t beside_power_of_two(Draw& draw, std::int64_t most) {
  // The top few powers, since the small ones come up by chance.
  const auto top = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(most))) - 1;
  return (std::int64_t{1} << draw.between(std::max<std::int64_t>(top - 3, 0), top)) +
         draw.between(-1, 1);
}

std::int64_t prime_up_to(std::int64_t limit) {
  const auto is_prime = [](std::int64_t n) {
    for (std::int64_t d = 2; d * d <= n; ++d) {
      if (n % d == 0) return false;
    }
    return true;
  };
  while (!is_prime(limit)) --limit;
  return limit;
}

Shape without_leading_ones(Draw& draw, const std::vector<std::int64_t>& sizes) {
  std::span<const std::int64_t> kept(sizes);
  while (!kept.empty() && kept.front() == 1 && draw.percent(60)) kept = kept.subspan(1);
  return Shape(kept);
}

ShapePair share_out_axes(Draw& draw, const std::vector<std::int64_t>& whole) {
  enum class Kind : std::uint8_t { same, right_scalar, right_heads, suffix, outer, any };
  const Kind kind = draw.weighted<Kind>({{28, Kind::same},
                                         {12, Kind::right_scalar},
                                         {14, Kind::right_heads},
                                         {12, Kind::suffix},
                                         {12, Kind::outer},
                                         {22, Kind::any}});
  std::vector<std::int64_t> left = whole;
  std::vector<std::int64_t> right = whole;
  if (kind == Kind::right_scalar) std::ranges::fill(right, 1);
  if (kind == Kind::right_heads && !whole.empty()) right.back() = 1;
  if ((kind == Kind::suffix || kind == Kind::outer) && whole.size() > 1) {
    // One side has only the last axes, and for an outer product the other has only the first.
    const std::int64_t first = draw.between(1, std::ssize(whole) - 1);
    std::fill_n(right.begin(), first, 1);
    if (kind == Kind::outer) std::fill(left.begin() + first, left.end(), 1);
    if (draw.percent(30)) std::swap(left, right);
  }
  for (std::size_t axis = 0; kind == Kind::any && axis < whole.size(); ++axis) {
    const std::int64_t stretched = draw.between(0, 2);
    if (stretched < 2) (stretched == 0 ? left : right)[axis] = 1;
  }
  return {without_leading_ones(draw, left), without_leading_ones(draw, right)};
}

std::int64_t draw_rank(Draw& draw) {
  return draw.weighted<std::int64_t>({{38, 1}, {42, 2}, {14, 3}, {6, kMostAxes}});
}

}  // namespace

std::int64_t draw_size(Draw& draw, std::int64_t most) {
  if (most == 0) return 0;
  if (!draw.favoured().empty() && draw.percent(kFavouredPercent)) {
    const std::int64_t tiles = draw.one_of(draw.favoured()) * draw.between(1, 2);
    if (tiles < most && (!is_vast(most) || tiles > most / 16)) return tiles + draw.between(-1, 1);
  }
  if (is_vast(most)) return draw.between(kGridEnd + 1, draw.percent(40) ? kGridEnd + 2 : most);
  const std::int64_t kind = draw.between(0, 99);
  if (kind < 2) return 0;
  if (kind < 6) return 1;
  if (kind < 46) return std::clamp<std::int64_t>(beside_power_of_two(draw, most), 1, most);
  const std::int64_t any = draw.between(1, most);
  return kind < 56 ? prime_up_to(any) : any;
}

std::int64_t draw_width(Draw& draw, std::int64_t most) {
  const auto step = draw.weighted<std::int64_t>({{45, 1}, {15, 4}, {40, 8}});
  if (most < step || is_vast(most)) return std::max<std::int64_t>(1, draw_size(draw, most));
  return step * std::max<std::int64_t>(1, draw_size(draw, most / step));
}

ShapePair draw_broadcast(Draw& draw, std::int64_t most) {
  if (is_vast(most)) return draw_broadcast_to(draw, draw_size(draw, most));
  std::vector<std::int64_t> whole(draw.percent(3) ? 0 : draw_rank(draw));
  if (!whole.empty()) {
    // Equal sizes now and then: ranks aligned from the wrong end show only there.
    const bool equal = whole.size() > 1 && most >= 4 && draw.percent(16);
    const std::int64_t side = draw.between(2, 4);
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      if (equal) {
        whole[axis] = side <= most ? side : 1;
      } else if (axis + 1 == whole.size()) {
        whole[axis] = draw_width(draw, most);
      } else {
        const std::int64_t limit = draw.percent(12) ? most : std::min<std::int64_t>(most / 2, 9);
        whole[axis] = std::max<std::int64_t>(1, draw_size(draw, limit));
      }
      most /= whole[axis];
    }
    if (draw.percent(2)) whole[draw.below(std::ssize(whole))] = 0;
  }
  return share_out_axes(draw, whole);
}

ShapePair draw_broadcast_to(Draw& draw, std::int64_t elements) {
  std::vector<std::int64_t> whole(draw_rank(draw), 1);
  whole.back() = elements;
  for (std::size_t axis = 0; axis + 1 < whole.size(); ++axis) {
    const std::int64_t factor = draw.between(1, 4);
    if (whole.back() % factor != 0) continue;
    whole[axis] = factor;
    whole.back() /= factor;
  }
  return share_out_axes(draw, whole);
}

}  // namespace backcheck::harness
