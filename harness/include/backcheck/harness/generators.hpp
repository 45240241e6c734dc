// Generators that aim at the places where kernels break.
#pragma once

#include <array>

#include <backcheck/harness/draw.hpp>
#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {

/// From 0 to `most`, often 0, 1, a prime, or beside a power of two.
std::int64_t draw_size(Draw& draw, std::int64_t most);
/// From 1 to `most`, and often a whole number of wide loads.
std::int64_t draw_width(Draw& draw, std::int64_t most);

struct ShapePair {
  Shape left;
  Shape right;
};

/// Two shapes that broadcast to one of at most `most` elements, in either or both directions.
ShapePair draw_broadcast(Draw& draw, std::int64_t most);
/// The same, but to exactly `elements`.
ShapePair draw_broadcast_to(Draw& draw, std::int64_t elements);

struct EdgeList {
  std::vector<std::int64_t> src;
  std::vector<std::int64_t> dst;
};

/// Uniform, power-law, with a hub, in equal runs, of repeats or of self-loops; sorted or not.
EdgeList draw_edges(Draw& draw, std::int64_t count, std::int64_t src_rows, std::int64_t dst_rows);

/// Drops edges until the number into each row is a power of two, so that a mean can be exact.
void trim_to_power_of_two_degrees(EdgeList& edges, std::int64_t dst_rows);

enum class Structure : std::uint8_t {
  uniform,
  power_law,
  banded,
  block,
  diagonal,
  two_of_four,
  dense_line,
  pruned,
  graph,  ///< as `draw_edges` gives
};

inline constexpr std::array<std::string_view, 9> kStructureNames{
    "uniform",        "power-law", "banded", "block", "diagonal", "2:4", "one dense row or column",
    "pruned network", "graph"};

/// At most `count` entries of a matrix, as edges from rows to columns. Some may repeat.
EdgeList draw_matrix(Draw& draw, Structure structure, std::int64_t count, std::int64_t rows,
                     std::int64_t cols);

enum class ValueClass : std::uint8_t {
  small_integers,  ///< exact in any order; finds one term lost among a million
  like_terms,      ///< the same but all positive, so that a narrow accumulator stalls
  full_mantissa,   ///< one operand with every bit in use, the others powers of two
  normal,
  wide_range,
  cancelling,
  ties,
  subnormal,
  overflowing,
  special,  ///< NaN, infinities and both zeros among ordinary values
};

inline constexpr std::array<std::string_view, 10> kValueClassNames{
    "small integers", "like terms", "full mantissas", "normal",      "wide range",
    "cancelling",     "ties",       "subnormal",      "overflowing", "NaN and infinity"};

inline bool aims_at_exactness(ValueClass values) { return values <= ValueClass::full_mantissa; }

ValueClass draw_value_class(Draw& draw, DType dtype);

struct ValueRole {
  bool leads = false;    ///< the one operand that carries its class's hard values
  bool divides = false;  ///< in exact classes it holds powers of two
};

Tensor draw_values(Draw& draw, const TensorSpec& spec, ValueClass values, ValueRole role = {});

}  // namespace backcheck::harness
