// What the names at the top of an edge list's columns say.
#pragma once

#include "files/fields.hpp"

namespace backcheck::harness {

struct EdgeColumns {
  std::size_t source = 0;
  std::size_t destination = 1;
  std::optional<std::size_t> weight{};
  bool has_names = false;  ///< as against numbers, for nodes
};

/// Nothing unless the header names both ends.
std::optional<EdgeColumns> named_columns(const Fields& header);

/// Whether a first column with this heading only numbers the lines, as pandas's index does.
bool numbers_the_lines(std::string_view heading);

}  // namespace backcheck::harness
