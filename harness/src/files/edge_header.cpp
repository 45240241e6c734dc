#include "files/edge_header.hpp"

#include <algorithm>

#include <backcheck/core/detail/checks.hpp>

namespace backcheck::harness {
namespace {

/// "Source_ID" is "sourceid".
std::string run_together(std::string_view heading) {
  std::string name = detail::lower_case(heading);
  std::erase_if(name, [](char c) { return is_blank(c) || c == '_' || c == '-' || c == ':'; });
  return name;
}

/// "fromnodeid" is "from".
std::string_view stem(std::string_view name) {
  for (const std::string_view suffix : {"id", "index", "idx", "name", "node", "vertex"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

/// A whole name outranks a stem, as "row" does "row_id".
std::optional<std::size_t> find_column(const std::vector<std::string>& names, const Fields& known) {
  auto found = std::ranges::find_first_of(names, known);
  if (found == names.end()) found = std::ranges::find_first_of(names, known, {}, stem);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

}  // namespace

std::optional<EdgeColumns> named_columns(const Fields& header) {
  std::vector<std::string> names(header.size());
  std::ranges::transform(header, names.begin(), run_together);
  const auto source = find_column(names, {"source", "src", "from", "u", "row", "node1", "id1"});
  const auto destination = find_column(
      names, {"destination", "dest", "dst", "target", "to", "v", "col", "column", "node2", "id2"});
  if (!source || !destination) return std::nullopt;
  auto weight = find_column(names, {"weight", "weights", "edgeweight", "w", "value", "val"});
  if (!weight) {
    weight = find_column(names, {"data", "cost", "distance", "length", "count", "rating", "score"});
  }
  return EdgeColumns{*source, *destination, weight,
                     names[*source].ends_with("name") || names[*destination].ends_with("name")};
}

bool numbers_the_lines(std::string_view heading) {
  return find_column({run_together(heading)}, {"id", "index", "edge", "unnamed0"}) ||
         heading.empty();
}

}  // namespace backcheck::harness
