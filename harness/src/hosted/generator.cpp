#include "hosted/generator.hpp"

#include <algorithm>

#include <backcheck/harness/host.hpp>

#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

/// In blocks. It is late, so that a fault in the values is met first.
constexpr std::int64_t kEmptyEvery = 23;
constexpr std::int64_t kFirstWithASizeOfOne = 24;

/// All but a few elements along the longest axis are masked: the last few, or else the first.
void add_long_run(const Operand& input, const Scalars& scalars, bool leads, Case& c) {
  Tensor& tensor = c.inputs.at(input.name);
  const Shape shape = tensor.shape();
  if (shape.rank() == 0 || tensor.size() == 0) return;
  const auto [length, stride] = longest_axis(shape);
  // Either value of a flag may be the one that masks.
  const Wide mask =
      input.special ? round_to(tensor.dtype(), input.special->real(scalars)) : tensor.get(0);
  if (input.special) {
    std::vector<double> plain = values_of(tensor);
    std::ranges::replace(plain, mask, 0.0);
    tensor = admitted(input, shape, std::move(plain), scalars, c.dtype);
  }
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const std::int64_t position = i / stride % length;
    if (leads ? position < length - 3 : position >= 3) {
      tensor.set(i, mask);
    } else if (!input.special) {
      tensor.set(i, 1 - mask);
    }
  }
}

/// Extremes go to one tensor, and most often to the first, which tends to be the data. A ramp goes
/// to the largest.
std::string styled_input(const Signature& signature, const Block& block, std::string_view style,
                         Draw& draw) {
  std::vector<const Operand*> floats;
  for (const Operand& input : signature.inputs) {
    if (!input.is_float() || input.initial || block.absent.contains(input.name)) continue;
    floats.insert(floats.end(), floats.empty() ? 2 : 1, &input);
  }
  if (floats.empty()) return "";
  const auto elements = [&](const Operand* input) {
    return input->shape(block.scalars).elements();
  };
  return (style == kRamp ? std::ranges::max(floats, {}, elements) : draw.pick(floats))->name;
}

/// One tensor as two arguments, where the signature says the same of both.
void add_alias(const Signature& signature, Draw& draw, Case& c) {
  std::vector<std::array<const Operand*, 2>> pairs;
  const auto is_dense = [&](const Operand& input) {
    return c.inputs.contains(input.name) && !input.initial;
  };
  for (const Operand& second : signature.inputs) {
    for (const Operand* first = signature.inputs.data(); first != &second; ++first) {
      if (is_dense(*first) && is_dense(second) && first->is_like(second))
        pairs.push_back({first, &second});
    }
  }
  if (pairs.empty()) return;
  const auto [first, second] = draw.pick(pairs);
  c.conduct.aliases[second->name] = first->name;
  std::erase(c.outputs, second->gradient());
}

void add_conduct(const Generator& generator, Draw& draw, Case& c) {
  const Signature& signature = generator.signature;
  std::vector<std::string> layouts = generator.layouts;
  std::erase(layouts, kBroadcastLayout);
  if (!layouts.empty() && draw.chance(0.3)) {
    if (draw.chance(0.6)) c.conduct.layouts[kCotangents] = draw.pick(layouts);
    std::erase(layouts, kExpandedLayout);
    for (const Operand& input : signature.inputs) {
      if (c.inputs.contains(input.name) && draw.chance(0.6))
        c.conduct.layouts[input.name] = draw.pick(layouts);
    }
  }
  if (const auto& probes = generator.probes; draw.chance(0.07 * static_cast<double>(probes.size())))
    c.conduct.probe = draw.pick(probes);
  if (draw.chance(0.06)) add_alias(signature, draw, c);
  if (c.outputs.size() > 1 && draw.chance(0.15)) {
    for (auto dropped = 1 + draw.below(std::ssize(c.outputs) - 1); dropped > 0; --dropped) {
      c.outputs.erase(c.outputs.begin() + draw.below(std::ssize(c.outputs)));
    }
  }
}

/// As `expand` gives masks, positions and shared heads, and as pooling gives a cotangent.
void add_broadcasts(const Generator& generator, Case& c) {
  Draw draw(c.check_seed, kBroadcastLayout);
  if (std::ranges::count(generator.layouts, kBroadcastLayout) == 0 || !c.conduct.layouts.empty() ||
      !draw.chance(0.2))
    return;
  if (draw.chance(0.5)) c.conduct.layouts[kCotangents] = kBroadcastLayout;
  for (const Operand& input : generator.signature.inputs) {
    const bool may_repeat = !input.initial && !input.is("unique") && !input.is("offsets");
    if (!may_repeat || !c.inputs.contains(input.name) || draw.chance(0.4)) continue;
    c.conduct.layouts[input.name] = kBroadcastLayout;
    c.inputs.at(input.name) = broadcast(c.input(input.name), draw);
  }
}

/// Each probe comes early, for a run that is cut short. Each shape gets guards, since a stray write
/// follows from the shape.
void add_due_probe(const std::vector<std::string>& probes, std::int64_t number, Case& c) {
  const std::int64_t block = number / kCasesInABlock;
  if (number % kCasesInABlock == 2 && block > 0 && block <= std::ssize(probes))
    c.conduct.probe = probes[block - 1];
  if (number % kCasesInABlock == 1 && std::ranges::count(probes, kTorchProbes[0]) > 0)
    c.conduct.probe = kTorchProbes[0];
}

/// Triton and `torch.compile` make other code for a size of 1, so each size is 1 in each type.
Scalars with_size_of_one(const Signature& signature, const Scalars& drawn, std::int64_t turn,
                         Draw& draw) {
  if (turn >= std::ssize(signature.sizes)) return drawn;
  Scalars aims;
  for (const std::string& name : signature.sizes) aims[name] = drawn.at(name);
  aims[*std::next(signature.sizes.begin(), turn)] = std::int64_t{1};
  return scalars_near(signature, aims, {}, draw, std::nullopt).value_or(drawn);
}

}  // namespace

std::int64_t Generator::first_blocks() const {
  std::size_t count = std::max<std::size_t>(2, dtypes.size());
  for (const auto& [name, values] : signature.choices) count = std::max(count, values.size());
  for (const auto& [name, values] : signature.fixed) count = std::max(count, values.size());
  return static_cast<std::int64_t>(count);
}

DType Generator::widest() const {
  return std::ranges::max(dtypes, {}, [](DType dtype) { return FloatFormat::of(dtype).precision; });
}

Block Generator::block(std::int64_t number, int attempt) const {
  Draw draw(seed, "block, attempt " + std::to_string(attempt), number);
  const bool is_first = number < first_blocks();
  const std::int64_t early = std::min(number, ceiling);
  const auto scalars =
      draw_scalars(signature, draw,
                   {.ceiling = std::max<std::int64_t>(
                        std::min(ceiling >> 2 * attempt, 20 + 20 * early * early), 1),
                    .budget = static_cast<double>(budget >> (attempt + draw.pick({0, 2, 3}))),
                    .is_empty = number % kEmptyEvery == kEmptyEvery - 1,
                    .turn = is_first ? std::optional(number) : std::nullopt});
  if (!scalars) throw no_sizes_error(signature);
  Block block{dtypes[number % dtypes.size()], *scalars};
  if (const std::int64_t since = number - kFirstWithASizeOfOne; since >= 0)
    block.scalars = with_size_of_one(signature, *scalars, since / std::ssize(dtypes), draw);
  for (const Operand& input : signature.inputs) {
    if (input.is("optional") && (is_first ? number % 2 == 1 : draw.chance(0.4)))
      block.absent.insert(input.name);
  }
  return block;
}

Case Generator::make_case(std::int64_t number, const Block& block) const {
  Draw draw(seed, block.style.empty() ? "case" : "plain case", number);
  Case c{.dtype = block.dtype, .check_seed = draw.bits() >> 32};
  set_scalars(c, block.scalars);
  std::string& style = c.conduct.style = block.style;
  if (style.empty()) {
    style = number % kCasesInABlock == 0 ? kStyles.at(draw.pick({0, 0, 1}))
                                         : draw.pick(std::span(kStyles).subspan(2));
  }
  const std::string styled = styled_input(signature, block, style, draw);
  const bool styles_all = style == "like signs" || style == "ties" || style == "zeros";

  for (const Operand& input : signature.inputs) {
    if (block.absent.contains(input.name)) continue;
    const bool is_styled =
        styles_all || input.name == styled || (style == kRamp && !input.is_float());
    const std::string_view own = is_styled ? style : kStyles[0];
    draw_input(
        input, block.scalars, own,
        [&](const Shape& shape) { return draw_in_style(draw, shape, own); }, draw, c);
    if (block.run_leads && input.can_mask())
      add_long_run(input, block.scalars, *block.run_leads, c);
    if (input.has_gradient()) c.outputs.push_back(input.gradient());
    if (!block.layout.empty()) c.conduct.layouts[input.name] = block.layout;
  }
  if (!block.layout.empty()) c.conduct.layouts[kCotangents] = block.layout;
  if (block.freezes_first && c.outputs.size() > 1) c.outputs.erase(c.outputs.begin());
  if (number >= kCasesInABlock && block.style.empty()) add_conduct(*this, draw, c);
  if (block.style.empty()) add_due_probe(probes, number, c);
  if (!block.probe.empty()) {
    c.conduct.probe = block.probe;
    c.conduct.aliases.clear();
  } else if (number > kCasesInABlock && number % kCasesInABlock != 0 && block.style.empty()) {
    add_broadcasts(*this, c);  // a block's first case is to have no ties
  }
  return c;
}

Scalars uniform_aims(const Signature& signature, std::int64_t size, std::int64_t attribute) {
  Scalars aims;
  for (const std::string& name : signature.sizes)
    aims[name] = signature.is_argument(name) ? attribute : size;
  return aims;
}

Generator generator_for(const Profile& profile, Signature signature, std::vector<DType> dtypes,
                        std::uint64_t seed) {
  std::vector<std::string> probes(kCallProbes.begin(), kCallProbes.end());
  std::ranges::copy(profile.probes, std::back_inserter(probes));
  return {std::move(signature),
          std::move(dtypes),
          seed,
          profile.layouts,
          profile.is_taped ? kLargestUsualSize : 300,
          profile.is_taped ? 1 << 16 : 1 << 12,
          std::move(probes)};
}

}  // namespace backcheck::harness
