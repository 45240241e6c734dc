#include <algorithm>
#include <bit>
#include <cmath>

#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::harness {
namespace {

using Range = std::array<std::int64_t, 2>;

constexpr double kMostOnGpu = 0x1.4p26;
constexpr double kMostOnHost = 0x1p19;
constexpr double kMostTermsOnHost = 0x1.8p24;
constexpr std::int64_t kPastTwoTiles = 257;

/// Each pair of sizes past two tiles, with the others small; and less often each three.
std::vector<Aim> aims_on_host(const std::vector<Extent>& extents) {
  std::vector<Aim> aims;
  unsigned always = 0;
  for (std::size_t i = 0; i < extents.size(); ++i)
    always |= extents[i].is_always_large ? 1U << i : 0;
  for (unsigned large = 0; large < 1U << extents.size(); ++large) {
    const int count = std::popcount(large);
    if ((large & always) != 0 || count < 2 || count > 3) continue;
    Aim& aim = aims.emplace_back(Aim{count == 2 ? 2 : 1, {}, kMostTermsOnHost});
    for (std::size_t i = 0; i < extents.size(); ++i) {
      aim.sizes.push_back((always >> i & 1) != 0  ? Range{kPastTwoTiles, 6000}
                          : (large >> i & 1) != 0 ? Range{kPastTwoTiles, 600}
                                                  : Range{extents[i].least, 6});
    }
  }
  return aims;
}

/// Spread evenly over the logarithm. Half of the sizes that need not be aligned are beside a whole
/// number of tiles.
std::int64_t draw_extent(Draw& draw, Range range, bool is_aligned) {
  const auto [least, most] = range;
  const double ratio = static_cast<double>(most + 1) / static_cast<double>(least);
  const auto any = std::min(most, static_cast<std::int64_t>(static_cast<double>(least) *
                                                            std::pow(ratio, draw.uniform())));
  const auto whole = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(any)));
  auto tile = draw.weighted<std::int64_t>({{40, 8}, {15, 32}, {25, 128}, {20, whole}});
  if (!draw.favoured().empty() && draw.percent(30)) tile = draw.one_of(draw.favoured());
  tile = std::min(tile, whole);
  const std::int64_t aligned = (any + tile / 2) / tile * tile;
  std::int64_t size =
      is_aligned ? aligned : draw.one_of<std::int64_t>({any, any, aligned + 1, aligned - 1});
  // One vector past a round number keeps the aligned kernels, and leaves a rest of almost any
  // split.
  if (any >= 4096 && draw.percent(35)) size = any / 1024 * 1024 + 8;
  return least <= size && size <= most ? size : any;
}

/// Draws until the recipe `fits`, each time with one range narrowed. False if even the least sizes
/// do not.
bool draw_sizes(Draw& draw, const WorkingSizes& working, std::vector<Range> ranges,
                const std::function<bool(const Cost&)>& fits, Case& c) {
  ByName<std::int64_t>& sizes = c.recipe.value().sizes;
  const auto fits_with = [&](const std::function<std::int64_t(Range)>& pick) {
    for (std::size_t i = 0; i < ranges.size(); ++i)
      sizes[working.extents[i].name] = pick(ranges[i]);
    return fits(working.cost(c));
  };
  if (!fits_with([](Range range) { return range[0]; })) return false;
  const int aligned_percent = draw.weighted<int>({{50, 100}, {35, 50}, {15, 0}});
  while (!fits_with(
      [&](Range range) { return draw_extent(draw, range, draw.percent(aligned_percent)); })) {
    auto& [least, most] = ranges[draw.below(std::ssize(ranges))];
    most = least + (most - least) * 3 / 4;
  }
  return true;
}

void draw_value_set(Draw& draw, const WorkingSizes& working, Case& c) {
  std::vector<std::string> names =
      std::ranges::find(working.choices, "values", &Setting::name)->choices;
  const double longest = working.cost(c).longest_sum;
  std::erase_if(names,
                [&](const auto& name) { return value_set(name).most_exact_terms < longest; });
  c.recipe.value().choices["values"] = draw.one_of(names);
}

}  // namespace

std::optional<Generated> draw_recipe(const Operator& op, Draw& draw, const Request& request,
                                     std::uint64_t turn, DeviceKind device) {
  const WorkingSizes& working = *op.working;
  const bool is_on_gpu = device == DeviceKind::cuda;
  const std::vector<Aim> aims = is_on_gpu ? working.aims : aims_on_host(working.extents);
  std::vector<const Aim*> round;
  for (int pass = 0; pass < std::ranges::max(aims, {}, &Aim::turns).turns; ++pass) {
    for (const Aim& aim : aims) {
      if (pass < aim.turns) round.push_back(&aim);
    }
  }

  std::vector<std::optional<std::int64_t>> fixed;
  for (const Extent& extent : working.extents) {
    const std::string& setting = extent.fixed_by.empty() ? extent.name : extent.fixed_by;
    fixed.push_back(request.where.draw_count(draw, setting));
    if (fixed.back().value_or(extent.least) < extent.least) return std::nullopt;
  }
  const auto attempt = [&](const Aim& aim, bool is_last_resort) -> std::optional<Generated> {
    Case c{.dtype = request.dtype};
    Recipe& recipe = c.recipe.emplace(Recipe{.choices = aim.choices});
    for (const Setting& choice : working.choices) {
      const auto allowed = request.where.filter(choice.name, choice.choices);
      recipe.choices.try_emplace(choice.name, draw.one_of(allowed));
    }
    working.draw(draw, request.where, c);
    std::vector<Range> ranges = aim.sizes;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      if (is_last_resort) ranges[i].fill(working.extents[i].least);
      if (const auto size = fixed[i]) ranges[i].fill(*size);
    }
    const auto fits = [&](const Cost& cost) {
      if (is_last_resort) return is_on_gpu ? is_within_limits(cost) : suits_the_reference(cost);
      return cost.elements <= (is_on_gpu ? kMostOnGpu : kMostOnHost) &&
             cost.terms <= aim.most_terms;
    };
    if (!draw_sizes(draw, working, ranges, fits, c)) {
      // Each member of a large batch can have only a few entries.
      for (std::size_t i = 0; i < ranges.size(); ++i) {
        if (!is_on_gpu && working.extents[i].is_always_large && !fixed[i]) ranges[i] = {8, 256};
      }
      if (!draw_sizes(draw, working, ranges, fits, c)) return std::nullopt;
    }
    draw_value_set(draw, working, c);
    return Generated{c, classes_of_recipe(op, c)};
  };
  for (std::size_t later = 0; later < round.size(); ++later) {
    if (auto drawn = attempt(*round[(turn + later) % round.size()], false)) return drawn;
  }
  // The sizes that the user fixed are larger than any aim's.
  return attempt(aims.front(), true);
}

}  // namespace backcheck::harness
