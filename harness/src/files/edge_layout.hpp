// How an edge list is laid out, told from its first lines.
#pragma once

#include "files/edge_header.hpp"
#include "files/lines.hpp"

namespace backcheck::harness {

struct EdgeLayout : EdgeColumns {
  char separator = kBlanks;
  std::size_t field_count = 2;
  std::int64_t model_line = 0;  ///< the one that set the count
  bool has_header = false;
  bool has_decimal_comma = false;
  std::vector<std::string> assumptions;
};

/// Moves `lines` past the headings. `comment` is the last one before `lines`.
/// Throws InvalidArgument.
EdgeLayout find_edge_layout(Lines& lines, std::string_view comment);

}  // namespace backcheck::harness
