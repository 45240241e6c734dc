// What the names at the top of an edge list's columns say.
#pragma once

#include <functional>

#include "files/fields.hpp"

namespace backcheck::harness {

struct EdgeColumns {
  std::size_t source = 0;
  std::size_t destination = 1;
  std::optional<std::size_t> weight{};
  bool has_names = false;  ///< as against numbers, for nodes
};

/// Whether some heading is a name for a source, and some other for a destination.
bool names_both_ends(const Fields& header);

/// For a header that `names_both_ends`. Nothing if it does so in more than one way.
std::optional<EdgeColumns> named_columns(const Fields& header);

/// For any other header: a pair of headings that belong together, or the only two that can be
/// nodes. `holds_values` is asked of a column whose heading says nothing. Nothing if in doubt.
std::optional<EdgeColumns> deduced_columns(const Fields& header,
                                           const std::function<bool(std::size_t)>& holds_values);

/// Whether a column with this heading says something of an edge, as a time or a weight does.
bool names_attribute(std::string_view heading);

/// Whether a line of words is a header, where a line of names might stand.
bool reads_as_header(const Fields& words);

}  // namespace backcheck::harness
