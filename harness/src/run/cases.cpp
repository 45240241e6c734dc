// Which case has which number.
#include <algorithm>

#include <backcheck/harness/verify.hpp>
#include <backcheck/harness/working_sizes.hpp>

#include "judge/new_data.hpp"

namespace backcheck::harness {
namespace {

/// One case in so many is at working sizes.
constexpr std::int64_t kWorkingPeriod = 9;

/// The case whose shape this one has.
std::int64_t shape_of(const VerifyOptions& options, std::int64_t index) {
  return options.most_shapes > 0 ? index % options.most_shapes : index;
}

/// A case file holds a seed as an int64.
std::uint64_t draw_seed(Draw& draw) { return draw.bits() >> 1; }

std::optional<Generated> recipe_of_run(const Operator& op, const Implementation& implementation,
                                       const VerifyOptions& options, std::int64_t index) {
  const std::int64_t period = options.only_working_sizes ? 1 : kWorkingPeriod;
  const std::int64_t shape = shape_of(options, index);
  if (!op.working || options.pattern != nullptr || (shape + 1) % period != 0) return std::nullopt;
  const std::vector<DType> dtypes = dtypes_for(op, options);
  const std::uint64_t number = shape / period;
  Draw draw(options.seed, op.name + " at working sizes", number);
  draw.favour(implementation.tile_sizes);
  // A sanitizer slows the oracle as much as the kernel.
  const DeviceKind device =
      is_under_sanitizer(options.workers) ? DeviceKind::cpu : implementation.device;
  const std::uint64_t turn = number / dtypes.size() + (Draw(options.seed, op.name).bits() >> 32);
  auto generated =
      draw_recipe(op, draw, {dtypes[number % dtypes.size()], options.where, nullptr}, turn, device);
  if (!generated) return std::nullopt;
  Draw values(options.seed, op.name + " values", index);
  generated->c.recipe.value().seed = draw_seed(values);
  generated->c.check_seed = draw_seed(values);
  return generated;
}

}  // namespace

std::vector<DType> dtypes_for(const Operator& op, const VerifyOptions& options) {
  std::vector<DType> dtypes = op.dtypes(options.where);
  if (options.dtypes.empty()) return dtypes;
  std::erase_if(dtypes,
                [&](DType dtype) { return std::ranges::count(options.dtypes, dtype) == 0; });
  return dtypes;
}

Generated generate_case(const Operator& op, const VerifyOptions& options, std::int64_t index,
                        const std::vector<std::int64_t>& tile_sizes) {
  const std::vector<DType> dtypes = dtypes_for(op, options);
  const std::int64_t shape = shape_of(options, index);
  Draw draw(options.seed, op.name, shape);
  draw.favour(tile_sizes);
  Generated generated =
      op.generate(draw, {dtypes[shape % dtypes.size()], options.where, options.pattern});
  op.complete(generated.c);
  if (shape != index) {
    draw = Draw(options.seed, op.name, index);
    redraw_values(op, generated, draw);
  }
  generated.c.check_seed = draw_seed(draw);
  return generated;
}

std::vector<Case> pinned_recipes(const Operator& op, const Implementation& implementation,
                                 const VerifyOptions& options) {
  std::vector<Case> all;
  if (!implementation.pinned_recipes || is_under_sanitizer(options.workers)) return all;
  Draw draw(options.seed, op.name + " pinned");
  for (const DType dtype : dtypes_for(op, options)) {
    for (Case& c : implementation.pinned_recipes(dtype)) {
      Recipe& recipe = c.recipe.value();
      for (const Setting& choice : op.working->choices) {
        recipe.choices.try_emplace(choice.name, choice.choices.front());
      }
      recipe.seed = draw_seed(draw);
      while (conditions_for(c).misalignment != 0) c.check_seed = draw_seed(draw);
      all.push_back(std::move(c));
    }
  }
  return all;
}

Generated case_of_run(const Operator& op, const Implementation& implementation,
                      const VerifyOptions& options, std::int64_t index) {
  if (auto recipe = recipe_of_run(op, implementation, options, index)) return std::move(*recipe);
  // The others are numbered without gaps, since they take their scales and types in turn.
  const bool leaves_gaps = op.working && options.pattern == nullptr && options.most_shapes == 0 &&
                           !options.only_working_sizes && (index + 1) % kWorkingPeriod != 0;
  return generate_case(op, options, leaves_gaps ? index - index / kWorkingPeriod : index,
                       implementation.tile_sizes);
}

}  // namespace backcheck::harness
