// Cases take their scales in turn, so that no seed misses a rare one.
#pragma once

#include <backcheck/harness/generators.hpp>

namespace backcheck::properties {

/// In the default budget, each of up to six types has this many cases beside its recipes.
inline constexpr std::int64_t kTurns = 293;

/// A limit under which every size is past 65,535, the end of a grid's dimension.
inline constexpr std::int64_t kVast = 66'000;

/// Past 65,535 tiles of 128.
inline constexpr std::int64_t kImmense = 1 << 23;

/// A case with such a side takes seconds and gigabytes, so only runs beyond the default budget
/// have any.
inline bool has_immense_side(const harness::Draw& draw) {
  constexpr std::int64_t kPeriod = 5003;
  return draw.index() >= 2000 && draw.turn(kPeriod) == 0;
}

/// Of every kTurns cases, each of `others` gets as many as it says, and `usual` gets the rest.
template <class Scale>
Scale in_turn(const harness::Draw& draw, const Scale& usual,
              std::initializer_list<std::pair<int, Scale>> others) {
  std::int64_t turn = draw.turn(kTurns);
  for (const auto& [turns, scale] : others) {
    if (turn < turns) return scale;
    turn -= turns;
  }
  return usual;
}

/// Vast cases are few and their sums are long, so most get values that are judged exactly.
inline harness::ValueClass draw_values_for(harness::Draw& draw, DType dtype, bool is_vast) {
  using enum harness::ValueClass;
  if (is_vast && draw.percent(75)) return draw.percent(60) ? small_integers : like_terms;
  return draw_value_class(draw, dtype);
}

}  // namespace backcheck::properties
