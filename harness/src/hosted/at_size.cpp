#include "hosted/at_size.hpp"

#include <algorithm>

#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

constexpr std::int64_t kRows = 8;
/// Hidden sizes of common models.
constexpr std::array<std::int64_t, 3> kWidths{4096, 5120, 2880};
constexpr std::array<std::int64_t, 4> kLengths{4099, 2053, 1031, 515};
constexpr std::int64_t kHeadWidth = 64;
constexpr std::int64_t kTile = 128;
/// Of the rows and of a width.
constexpr std::array<std::array<std::int64_t, 2>, 3> kTileCounts{{{2, 2}, {1, 6}, {4, 1}}};
constexpr double kMostDistinctElements = 0x1p18;
/// Up to here the reference runs at the size itself, where every value differs.
constexpr double kLargeCase = 0x1p21;

bool admits(const Signature& signature, Scalars scalars, const std::string& size,
            std::int64_t value) {
  scalars[size] = value;
  return std::ranges::all_of(signature.constraints,
                             [&](const Expression& rule) { return rule.holds(scalars); });
}

bool is_a_width(const Signature& signature, const std::string& size) {
  return std::ranges::any_of(signature.inputs, [&](const Operand& input) {
    return input.axes.size() > 1 && input.axes.back().names().contains(size) && input.is_float();
  });
}

/// Of the inputs that have this axis.
double largest_input(const Signature& signature, const Scalars& scalars, const std::string& size) {
  std::int64_t most = 1;
  for (const Operand& input : signature.inputs) {
    if (std::ranges::count(input.axes, size, &Expression::text) > 0)
      most = std::max(most, input.shape(scalars).elements());
  }
  return static_cast<double>(most);
}

std::optional<Scalars> near(const Signature& signature, std::int64_t others, const Scalars& given,
                            std::int64_t turn) {
  Scalars aims = given;
  aims.merge(uniform_aims(signature, others, 2));
  Draw draw(1, "at size", turn);
  return scalars_near(signature, aims, {}, draw, turn);
}

}  // namespace

bool AtSize::is_independent(Block block) {
  block.style = kStyles[0];
  Case c = generator_.make_case(0, block);
  return host_.ask({"independent"}, c).held();
}

const std::vector<std::string>& AtSize::independent_sizes() {
  if (independent_) return *independent_;
  const Signature& signature = generator_.signature;
  Signature free = signature;
  for (const std::string& name : signature.sizes) {
    if (!signature.is_argument(name)) free.fixed.erase(name);
  }
  std::vector<std::string>& sizes = independent_.emplace();
  const auto scalars = near(free, 5, {}, 0);
  for (const std::string& name : signature.sizes) {
    if (scalars && !signature.fixed.contains(name) && can_be_copied(signature, name) &&
        is_independent(
            {.dtype = generator_.widest(), .scalars = *scalars, .probe = Copies{name, 2}.probe()}))
      sizes.push_back(name);
  }
  std::ranges::stable_partition(sizes,
                                [&](const auto& name) { return !is_a_width(signature, name); });
  return sizes;
}

std::vector<Block> AtSize::past(double elements, DType dtype, std::int64_t turn) {
  std::vector<Block> blocks;
  const Signature& signature = generator_.signature;
  std::vector<std::string> sizes = independent_sizes();
  Scalars rows;
  for (const std::string& name : sizes) {
    if (!is_a_width(signature, name)) rows[name] = std::int64_t{2};
  }
  if (!rows.empty()) {
    std::rotate(sizes.begin(), sizes.begin() + turn % std::ssize(rows),
                sizes.begin() + std::ssize(rows));
  }
  for (const std::string& size : sizes) {
    Scalars aims = rows;
    aims[size] = kRows;
    for (std::int64_t width = kWidths.at(turn % kWidths.size()); width > 1; width /= 2) {
      const auto scalars = near(signature, width, aims, turn);
      // Fixed sizes may leave nothing to cut.
      if (!scalars || (signature.elements(*scalars) > kMostDistinctElements && width > 3)) continue;
      Block block{dtype, *scalars, {}, std::string(kStyles[0])};
      const auto count =
          static_cast<std::int64_t>(elements / largest_input(signature, *scalars, size)) + 1;
      if (!admits(signature, *scalars, size, count * std::get<std::int64_t>(scalars->at(size))))
        break;
      if (signature.elements(*scalars) > kLargeCase ||
          (host_.cost(generator_.make_case(0, block)) > kMostCost && width > 3))
        continue;
      block.probe = Copies{size, std::max<std::int64_t>(count, 2)}.probe();
      blocks.push_back(std::move(block));
      break;
    }
  }
  return blocks;
}

std::set<std::string> AtSize::lengths() {
  const Signature& signature = generator_.signature;
  const auto is_dependent = [&](const Expression& axis) {
    const std::string& size = axis.text();
    return std::ranges::count(signature.sizes, size) > 0 && !signature.is_argument(size) &&
           !signature.fixed.contains(size) && !is_a_width(signature, size) &&
           std::ranges::count(independent_sizes(), size) == 0;
  };
  // Queries are independent, and stand in their tensor where the keys stand in theirs.
  std::set<std::string> lengths;
  for (const Operand& input : signature.inputs) {
    for (const Operand& other : signature.inputs) {
      for (std::size_t i = 0; input.axes.size() == other.axes.size() && i < input.axes.size();
           ++i) {
        if (is_dependent(other.axes[i])) lengths.merge(std::set(input.axes[i].names()));
      }
    }
  }
  return lengths;
}

const Scalars& AtSize::one_tile_each() {
  if (tiled_) return *tiled_;
  const Signature& signature = generator_.signature;
  // Batches and heads, which lead, are seldom tiled.
  std::vector sizes(signature.sizes.rbegin(), signature.sizes.rend());
  std::ranges::stable_partition(sizes, [&, lengths = lengths()](const std::string& size) {
    return lengths.contains(size) || is_a_width(signature, size);
  });
  Scalars& aims = tiled_.emplace();
  for (const std::string& size : sizes) {
    if (signature.is_argument(size) || signature.fixed.contains(size)) continue;
    for (const std::int64_t tile : {kTile, kTile / 2, std::int64_t{2}}) {
      aims[size] = tile;
      const auto scalars = tile == 2 ? std::nullopt : near(signature, 2, aims, 0);
      if (scalars && signature.elements(*scalars) <= kMostDistinctElements &&
          host_.cost(generator_.make_case(
              0, {generator_.widest(), *scalars, {}, std::string(kStyles[0])})) <= kMostCost)
        break;
    }
  }
  std::erase_if(aims, [](const auto& aim) { return aim.second == Scalar(std::int64_t{2}); });
  return aims;
}

std::vector<Block> AtSize::whole_tiles(DType dtype, std::int64_t turn) {
  const Signature& signature = generator_.signature;
  const Scalars& least = one_tile_each();
  if (least.empty()) return {};
  Scalars more = least;
  const auto [rows, columns] = kTileCounts.at(turn % kTileCounts.size());
  for (auto& [size, aim] : more)
    std::get<std::int64_t>(aim) *= is_a_width(signature, size) ? columns : rows;
  std::vector<Block> blocks;
  for (const Scalars& aims : {more, least}) {
    const auto scalars = near(signature, 2, aims, turn);
    if (scalars && signature.elements(*scalars) <= kMostDistinctElements)
      blocks.push_back({dtype, *scalars, {}, std::string(kStyles[0])});
  }
  return blocks;
}

std::vector<Block> AtSize::long_sequences(DType dtype, std::int64_t turn) {
  const Signature& signature = generator_.signature;
  const std::set<std::string> lengths = this->lengths();
  Scalars aims;
  for (const std::string& size : signature.sizes) {
    if (signature.is_argument(size) || is_a_width(signature, size)) continue;
    aims[size] = std::int64_t{aims.empty() && !lengths.contains(size) ? 2 : 1};
  }
  std::vector<Block> blocks;
  for (const std::int64_t length : kLengths) {
    for (const std::string& size : lengths) aims[size] = length;
    const auto scalars = lengths.empty() ? std::nullopt : near(signature, kHeadWidth, aims, turn);
    if (scalars && signature.elements(*scalars) <= 2 * kLargeCase)
      blocks.push_back({dtype, *scalars, {}, std::string(kStyles[0])});
  }
  return blocks;
}

std::optional<Block> AtSize::affordable(const Block& block, const std::vector<std::string>& sizes) {
  const Signature& signature = generator_.signature;
  if (!host_.profile().takes_copies) return std::nullopt;
  for (const std::string& size : sizes) {
    if (std::ranges::count(independent_sizes(), size) == 0) continue;
    const auto whole = std::get<std::int64_t>(block.scalars.at(size));
    for (std::int64_t rows = 3; rows <= 2 * kRows && 2 * rows <= whole; ++rows) {
      const std::int64_t count = (whole + rows - 1) / rows;
      if (!admits(signature, block.scalars, size, rows) ||
          !admits(signature, block.scalars, size, rows * count))
        continue;
      Block few = block;
      few.scalars[size] = rows;
      if (host_.cost(generator_.make_case(0, few)) > kMostCost) break;
      few.probe = Copies{size, count}.probe();
      return few;
    }
  }
  return std::nullopt;
}

Block AtSize::as_copies(const Block& block) {
  const Signature& signature = generator_.signature;
  const auto& derivatives = host_.profile().derivatives;
  if (!host_.profile().takes_copies || signature.elements(block.scalars) <= kLargeCase ||
      std::ranges::count(derivatives, kSecondOrder) > 0)
    return block;
  std::multimap<std::pair<bool, double>, Block> choices;
  for (const std::string& size : signature.sizes) {
    if (!can_be_copied(signature, size)) continue;
    const auto whole = std::get<std::int64_t>(block.scalars.at(size));
    for (std::int64_t rows = std::min(kRows, std::max<std::int64_t>(whole / 2, 3));
         2 * rows <= whole; ++rows) {
      if (whole % rows != 0 || !admits(signature, block.scalars, size, rows)) continue;
      Block few = block;
      few.scalars[size] = rows;
      few.probe = Copies{size, whole / rows}.probe();
      choices.emplace(std::pair(is_a_width(signature, size), signature.elements(few.scalars)), few);
      break;
    }
  }
  for (const auto& [rank, few] : choices) {
    const auto [known, is_new] = can_run_.try_emplace({few.scalars, few.probe});
    if (is_new) known->second = is_independent(few);
    if (known->second) return few;
  }
  return block;
}

}  // namespace backcheck::harness
