// Shrinks the finished case, not the draws that made it, so a smaller shape keeps the failing data.
#include <algorithm>
#include <bit>
#include <cmath>

#include <rapidcheck.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/shrink.hpp>
#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::harness {
namespace {

/// Changes a copy of a case, and says whether that made it simpler.
using Edit = std::function<bool(Case&)>;
using Range = std::pair<std::int64_t, std::int64_t>;

constexpr int kLevels = 40;

/// A case, and the place in the list of edits at which it was made.
struct Step {
  Case c;
  std::size_t edit = 0;
};

/// How many ranges of one length to try along an axis. Each try of a large case is costly.
std::int64_t most_ranges(const Case& c) {
  return std::clamp<std::int64_t>((1 << 17) / (c.input_elements() + 1), 2, 64);
}

/// Ranges from the end of `size`, half as long at each level. Their length is a power of two, so a
/// cut leaves the tail of a tile as it was. Past `most` ranges only the two ends are tried, which
/// still finds the size at which a fault begins.
std::vector<Range> ranges_of(std::int64_t size, int level, std::int64_t most) {
  const auto length =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)) >> level);
  if (length == 0) return {};
  if (size > most * length) return {{size - length, size}, {0, length}};
  std::vector<Range> ranges;
  for (std::int64_t end = size; end > 0; end -= length) {
    ranges.emplace_back(std::max<std::int64_t>(end - length, 0), end);
  }
  return ranges;
}

/// Removes a range of an axis. Indices that pointed into it move to the nearest row left.
bool cut(Case& c, const Axis& axis, Range range) {
  const auto [begin, end] = range;
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < axis.size; ++i) {
    if (i < begin || i >= end) kept.push_back(i);
  }
  for (const auto& [name, dimension] : axis.dimensions) {
    c.inputs.at(name) = c.inputs.at(name).take(dimension, kept);
  }
  for (const std::string& name : axis.indexed_by) {
    std::vector<std::int64_t> indices = c.input(name).indices();
    for (std::int64_t& i : indices) {
      if (i >= begin) i = i >= end ? i - (end - begin) : std::max<std::int64_t>(begin - 1, 0);
    }
    c.inputs.at(name) = Tensor::of_indices(c.input(name).dtype(), indices);
  }
  if (!axis.size_attribute.empty()) c.attributes.set(axis.size_attribute, std::ssize(kept));
  if (axis.cut_rest) axis.cut_rest(c, kept);
  return true;
}

/// 0 is simplest, then 1, then small integers. Every edit lowers this, so shrinking ends.
int complexity(Wide value) {
  if (value == 0 && !std::signbit(value)) return 0;
  if (value == 1) return 1;
  return std::abs(value) <= 16 && value == std::rint(value) ? 2 : 3;
}

bool simplify(Tensor& tensor, Range range, int level) {
  bool changed = false;
  for (std::int64_t i = range.first; i < range.second; ++i) {
    const Wide value = tensor.get(i);
    if (complexity(value) <= level) continue;
    const Wide small = std::isnan(value) ? 2 : std::rint(std::clamp<Wide>(value, -16, 16));
    tensor.set(i, level < 2 ? level : small);
    changed = true;
  }
  return changed;
}

void add_cuts(const Operator& op, const Case& c, std::vector<Edit>& edits) {
  const auto axes = std::make_shared<const std::vector<Axis>>(op.axes(c));
  const std::int64_t most = most_ranges(c);
  for (int level = 0; level < kLevels; ++level) {
    for (const Axis& axis : *axes) {
      for (const Range& range : ranges_of(axis.size, level, most)) {
        edits.emplace_back([axes, &axis, range](Case& copy) { return cut(copy, axis, range); });
      }
    }
  }
}

void add_reals(const Case& c, const std::string& name, std::vector<Edit>& edits) {
  for (const double simple : {0.0, 1.0, 2.0}) {
    if (complexity(simple) >= complexity(c.attributes.real_or(name, 0))) break;
    edits.emplace_back([name, simple](Case& copy) {
      copy.attributes.set(name, simple);
      return true;
    });
  }
}

void add_choices(const Operator& op, const Case& c, std::vector<Edit>& edits) {
  for (const std::string& output : c.outputs) {
    edits.emplace_back([output](Case& copy) {
      std::erase(copy.outputs, output);
      return !copy.outputs.empty();
    });
  }
  for (const Setting& setting : op.settings) {
    if (!setting.is_attribute || !c.attributes.contains(setting.name)) continue;
    if (setting.domain == Domain::real) add_reals(c, setting.name, edits);
    for (const std::string& choice : setting.choices) {
      if (choice == c.attributes.text(setting.name)) break;
      edits.emplace_back([name = setting.name, choice](Case& copy) {
        copy.attributes.set(name, choice);
        return true;
      });
    }
  }
}

void add_values(const Operator& op, const Case& c, int level, std::vector<Edit>& edits) {
  for (const InputSpec& input : op.inputs) {
    if (input.kind != InputKind::value || !c.inputs.contains(input.name)) continue;
    for (const Range& range : ranges_of(c.input(input.name).size(), level, most_ranges(c))) {
      for (const int simple : {0, 1, 2}) {
        edits.emplace_back([name = input.name, range, simple](Case& copy) {
          return simplify(copy.inputs.at(name), range, simple);
        });
      }
    }
  }
}

/// Each cut is a power of two, as those of an axis are.
void add_recipe_edits(const WorkingSizes& working, const Recipe& recipe, std::vector<Edit>& edits) {
  for (int level = 0; level < kLevels; ++level) {
    for (const Extent& extent : working.extents) {
      const std::int64_t size = recipe.sizes.at(extent.name);
      const auto length =
          static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)) >> level);
      if (length == 0 || size == extent.least) continue;
      edits.emplace_back([&extent, left = std::max(size - length, extent.least)](Case& copy) {
        copy.recipe.value().sizes[extent.name] = left;
        return true;
      });
    }
  }
  for (const Setting& setting : working.choices) {
    for (const std::string& choice : setting.choices) {
      if (choice == recipe.choices.at(setting.name)) break;
      edits.emplace_back([&setting, &choice](Case& copy) {
        copy.recipe.value().choices[setting.name] = choice;
        return true;
      });
    }
  }
}

/// Throws InvalidArgument if an edit has spoilt the case.
void settle(const Operator& op, Case& c) {
  if (c.recipe) {
    check_recipe(op, c);
    return;
  }
  recompute_saved(op, c);
  requested_specs(op, c);
}

/// Large cuts come first, and values last, since the cuts leave few of them. A step goes on from
/// its own edit and comes round to the earlier ones, which have just failed.
rc::Seq<Step> simpler_cases(const Operator& op, const Step& step) {
  std::vector<Edit> edits;
  if (step.c.recipe) {
    add_recipe_edits(*op.working, *step.c.recipe, edits);
  } else {
    add_cuts(op, step.c, edits);
  }
  add_choices(op, step.c, edits);
  for (int level = 0; 2 << level <= most_ranges(step.c); ++level) {
    add_values(op, step.c, level, edits);
  }
  const std::size_t first = std::min(step.edit, edits.size());
  auto places = rc::seq::range(first, first + edits.size());
  return rc::seq::mapMaybe(
      std::move(places),
      [&op, c = step.c, edits = std::move(edits)](std::size_t place) -> rc::Maybe<Step> {
        Step next{c, place % edits.size()};
        try {
          if (!edits[next.edit](next.c)) return rc::Nothing;
          settle(op, next.c);
        } catch (const InvalidArgument&) {
          return rc::Nothing;
        }
        return next;
      });
}

using Clock = std::chrono::steady_clock;

Shrunk descend(const Operator& op, const Case& failing,
               const std::function<bool(const Case&)>& still_fails, Clock::time_point deadline) {
  Shrunk shrunk{failing};
  auto children = rc::shrinkable::shrinkRecur(Step{failing}, [&op](const Step& step) {
                    return simpler_cases(op, step);
                  }).shrinks();
  while (Clock::now() < deadline) {
    const auto child = children.next();
    if (!child) break;
    Case candidate = child->value().c;
    if (!still_fails(candidate)) continue;
    shrunk = {std::move(candidate), shrunk.steps + 1};
    children = child->shrinks();
  }
  return shrunk;
}

}  // namespace

Shrunk shrink(const Operator& op, const Case& failing,
              const std::function<bool(const Case&)>& still_fails, std::chrono::seconds budget) {
  const auto start = Clock::now();
  if (!failing.recipe) return descend(op, failing, still_fails, start + budget);
  Shrunk cut = descend(op, failing, still_fails, start + budget / 2);
  if (budget.count() == 0 || !suits_the_reference(op.working->cost(cut.c))) return cut;
  const Case written = written_out(op, cut.c);
  if (!still_fails(written)) return cut;
  Shrunk shrunk = descend(op, written, still_fails, start + budget);
  shrunk.steps += cut.steps;
  return shrunk;
}

}  // namespace backcheck::harness
