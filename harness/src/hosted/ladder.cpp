// Takes each size past 65,536 and each pair past 256, with the others at 2, as far as the reference
// can afford. Its cost is counted from its operations and their elements.
#include "hosted/ladder.hpp"

#include <algorithm>
#include <cmath>

namespace backcheck::harness {
namespace {

using Group = std::vector<std::string>;

/// A little past each power of two; and 65,536 itself, which is the limit of many kernels.
constexpr std::array<std::int64_t, 13> kRungs{35,   67,   131,   259,   515,   1031, 2053,
                                              4099, 8209, 16411, 32771, 65536, 65603};
constexpr std::size_t kRungsOfAPair = 4;
constexpr const char* kOrdinary = kStyles[0].data();

Group free_sizes(const Signature& signature) {
  Group sizes = signature.sizes;
  std::erase_if(sizes, [&](const std::string& name) {
    return signature.is_argument(name) || signature.fixed.contains(name);
  });
  return sizes;
}

/// Each size, and then each pair.
std::vector<Group> groups_of(const Group& sizes) {
  std::vector<Group> groups;
  for (const std::string& name : sizes) groups.push_back({name});
  for (auto first = sizes.begin(); first != sizes.end(); ++first) {
    for (auto second = first + 1; second != sizes.end(); ++second)
      groups.push_back({*first, *second});
  }
  return groups;
}

}  // namespace

Ladder::Ladder(const Generator& generator, Host& host) : generator_(generator), host_(host) {
  const Group all = free_sizes(generator.signature);
  const std::vector<Group> groups = groups_of(all);
  const std::vector<DType>& dtypes = generator.dtypes;
  if (dtypes.empty()) return;  // its device is missing
  std::set<std::string> optional;
  for (const Operand& input : generator.signature.inputs) {
    if (input.is("optional")) optional.insert(input.name);
  }
  for (std::int64_t round = 0; round < std::ssize(dtypes); ++round) {
    for (std::int64_t turn = round; const Group& group : groups) {
      const DType dtype = dtypes[turn % dtypes.size()];
      // A 16-bit sum of like signs stalls. In float32 random ones show more.
      const bool is_like = group.size() == 1 && size_of(dtype) == 2;
      climbs_.push_back({group,
                         {.dtype = dtype, .style = is_like ? "like signs" : kOrdinary},
                         turn++,
                         round == 0});
    }
    if (round > 0) continue;
    // Without a tape, a long sum's allowance is above what terms of random signs add up to.
    for (const std::string& size : host.profile().is_taped ? Group() : all)
      climbs_.push_back({{size}, {.dtype = dtypes.front(), .style = "like signs"}});
    for (const Group& group : optional.empty() ? std::vector<Group>() : groups) {
      climbs_.push_back({group, {dtypes.front(), {}, optional, kOrdinary}});
    }
    const bool can_mask = std::ranges::any_of(generator.signature.inputs, &Operand::can_mask);
    for (const std::string& size : can_mask ? all : Group()) {
      for (const bool leads : {true, false})
        climbs_.push_back({{size}, {dtypes.front(), {}, {}, kOrdinary, leads}, 0, leads});
    }
  }
  for (std::int64_t turn = 0; const std::string& size : all) add_variations(size, turn++);
  // Beside small sizes, the gradient of a lookup or of a maximum is 0 in nearly all of a large
  // pair.
  for (std::int64_t turn = 0; all.size() > 2 && turn < std::ssize(dtypes); ++turn)
    climbs_.push_back({all, {.dtype = dtypes[turn], .style = kOrdinary}, turn});
}

void Ladder::add_variations(const std::string& size, std::int64_t turn) {
  climbs_.push_back({{size}, {.dtype = generator_.widest(), .style = kRamp}, turn});
  const auto add = [&](std::int64_t width, Block like) {
    like.dtype = generator_.dtypes[(generator_.seed + ++turn) % generator_.dtypes.size()];
    like.style = kOrdinary;
    climbs_.push_back({{size}, std::move(like), turn, false, width});
  };
  // Kernels choose by width, so each octave below the top has one of a large model's.
  const bool takes_views = std::ranges::count(generator_.layouts, "padded") > 0;
  add(8192, {});
  add(14336, {.layout = takes_views ? "padded" : ""});
  add(28672, {});
  if (std::ranges::count_if(generator_.signature.inputs, &Operand::has_gradient) > 1)
    add(5120, {.freezes_first = true});
}

std::vector<Block> Ladder::at_its_width(const Climb& climb) {
  const std::size_t reached = reach(climb.group, 2);
  if (reached == 0 || rungs(climb.group)[reached - 1] < climb.width) return {};
  const auto one = block(climb, climb.width, 2);
  if (!one) return {};
  std::vector found{*one};
  if (!one->layout.empty()) found.emplace_back(*one).layout.clear();
  return found;
}

std::vector<Block> Ladder::blocks(const Climb& climb) {
  if (climb.width > 0) return at_its_width(climb);
  const auto all = rungs(climb.group);
  // Faults hide where the other sizes are 1, so that is only for going further.
  const bool goes_further = reach(climb.group, 2) < all.size() && climb.turn % 2 == 0 &&
                            reach(climb.group, 1) > reach(climb.group, 2);
  const std::int64_t others = goes_further ? 1 : 2;
  std::vector<Block> found;
  for (std::size_t i = reach(climb.group, others); i-- > 0;) {
    if (auto one = block(climb, all[i], others)) found.push_back(std::move(*one));
  }
  return found;
}

std::optional<Block> Ladder::pair_out_of_reach(const Climb& climb) {
  const auto all = rungs(climb.group);
  if (climb.group.size() != 2 || reach(climb.group, 2) == all.size()) return std::nullopt;
  return block(climb, all.back(), 2);
}

std::span<const std::int64_t> Ladder::rungs(const Group& group) const {
  const auto all = std::span(kRungs).first(group.size() == 1 ? kRungs.size() : kRungsOfAPair);
  return {all.begin(),
          host_.profile().has_cost ? all.end() : std::ranges::upper_bound(all, generator_.ceiling)};
}

std::optional<Block> Ladder::block(const Climb& climb, std::int64_t rung,
                                   std::int64_t others) const {
  Scalars sizes;
  for (const std::string& name : generator_.signature.sizes) {
    sizes[name] = std::ranges::count(climb.group, name) > 0 ? rung : others;
  }
  Draw draw(generator_.seed, "large", climb.turn);
  const auto scalars = scalars_near(generator_.signature, sizes, climb.group, draw, climb.turn);
  if (!scalars) return std::nullopt;
  Block block = climb.like;
  block.scalars = *scalars;
  return block;
}

std::size_t Ladder::reach(const Group& group, std::int64_t others) {
  const std::pair key(group, others);
  if (!reaches_.contains(key)) reaches_[key] = measure_reach(group, others);
  return reaches_.at(key);
}

/// A step's cost is foreseen from the last one's, so that nothing far too large is ever tried.
std::size_t Ladder::measure_reach(const Group& group, std::int64_t others) const {
  const auto all = rungs(group);
  const Climb plain{group, {.dtype = generator_.dtypes.front(), .style = kOrdinary}};
  double cost = 0;
  double power = 1;
  Scalars last;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto next = block(plain, all[i], others);
    const auto has_fallen = [&](const std::string& name) {
      return next->scalars.at(name) < last.at(name);
    };
    if (!next || (i > 0 && std::ranges::any_of(group, has_fallen))) return i;
    const double growth =
        i == 0 ? 1 : static_cast<double>(all[i]) / static_cast<double>(all[i - 1]);
    if (generator_.signature.elements(next->scalars) > kMostCost / 8 ||
        cost * std::pow(growth, power) > kMostCost)
      return i;
    if (i + 1 == all.size() && growth < 1.1) break;
    const double measured = host_.cost(generator_.make_case(0, *next));
    if (measured > kMostCost) return i;
    if (i > 0) power = std::log(measured / cost) / std::log(growth);
    cost = measured;
    last = next->scalars;
  }
  return all.size();
}

}  // namespace backcheck::harness
