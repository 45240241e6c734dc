#include "files/edge_header.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include <backcheck/core/detail/checks.hpp>

namespace backcheck::harness {
namespace {

using Names = std::vector<std::string>;
using Places = std::vector<std::size_t>;
using Words = std::span<const std::string_view>;
using Ends = std::pair<std::size_t, std::size_t>;

struct Couple {
  std::string_view first;
  std::string_view second;
};

/// A source and a destination, as they are usually named together.
constexpr auto kEnds = std::to_array<Couple>({{"source", "target"},
                                              {"source", "destination"},
                                              {"source", "dest"},
                                              {"src", "dst"},
                                              {"src", "dest"},
                                              {"src", "tgt"},
                                              {"from", "to"},
                                              {"u", "v"},
                                              {"row", "col"},
                                              {"row", "column"},
                                              {"node1", "node2"},
                                              {"id1", "id2"},
                                              {"sender", "receiver"},
                                              {"sender", "recipient"},
                                              {"origin", "destination"},
                                              {"origin", "dest"},
                                              {"citing", "cited"}});
/// Two ends that fix no direction: an arc leaves its tail, but a triple leaves its head.
constexpr auto kPartners = std::to_array<Couple>(
    {{"head", "tail"}, {"subject", "object"}, {"parent", "child"}, {"user", "item"}, {"i", "j"}});

constexpr auto kWeights =
    std::to_array<std::string_view>({"weight", "weights", "edgeweight", "w", "value", "val"});
constexpr auto kLikelyWeights = std::to_array<std::string_view>(
    {"data", "cost", "distance", "length", "count", "rating", "score"});
constexpr auto kOtherAttributes = std::to_array<std::string_view>(
    {"time", "timestamp", "unixtime", "ts", "date", "datetime", "year", "month", "day", "relation",
     "relationship", "rel", "predicate", "type", "edgetype", "etype", "label", "sign", "layer"});
constexpr auto kLineNumbers =
    std::to_array<std::string_view>({"", "id", "idx", "index", "edge", "unnamed0"});

/// "Source_ID" is "sourceid".
std::string run_together(std::string_view heading) {
  std::string name = detail::lower_case(heading);
  std::erase_if(name, [](char c) { return is_blank(c) || c == '_' || c == '-' || c == ':'; });
  return name;
}

Names names_of(const Fields& header) {
  Names names(header.size());
  std::ranges::transform(header, names.begin(), run_together);
  return names;
}

/// "fromnodeid" is "from".
std::string_view stem(std::string_view name) {
  for (const std::string_view suffix : {"id", "index", "idx", "name", "node", "vertex"}) {
    if (name.size() > suffix.size() && name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

bool is_among(std::string_view word, Words words) { return std::ranges::count(words, word) > 0; }

/// "Edge_Type_ID" is "type".
std::string last_word(std::string_view heading) {
  const std::string lower = detail::lower_case(heading);
  std::string_view words = stem(lower);
  words = words.substr(0, words.find_last_not_of(" _-:") + 1);
  return std::string(words.substr(words.find_last_of(" _-:") + 1));
}

/// A whole name outranks a stem, as "row" does "row_id".
std::optional<std::size_t> find_column(const Names& names, Words known) {
  auto found = std::ranges::find_first_of(names, known);
  if (found == names.end()) found = std::ranges::find_first_of(names, known, {}, stem);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::optional<std::size_t> find_weight(const Names& names) {
  const auto weight = find_column(names, kWeights);
  return weight ? weight : find_column(names, kLikelyWeights);
}

/// The columns that are named as sources, or as destinations.
std::set<std::size_t> find_ends(const Names& names, std::string_view Couple::* end) {
  std::set<std::size_t> found;
  for (const Couple& couple : kEnds) {
    if (const auto column = find_column(names, {&(couple.*end), 1})) found.insert(*column);
  }
  return found;
}

std::set<Ends> find_couples(const Names& names, std::span<const Couple> couples) {
  std::set<Ends> found;
  for (const Couple& couple : couples) {
    const auto first = find_column(names, {&couple.first, 1});
    const auto second = find_column(names, {&couple.second, 1});
    if (first && second) found.emplace(*first, *second);
  }
  return found;
}

/// As from_station and to_station, or protein1 and protein2, but not two of V1, V2 and V3.
std::set<Ends> find_twins(const Names& names, const Places& candidates) {
  std::map<std::string, std::size_t> places;
  for (const std::size_t i : candidates) places.emplace(names[i], i);
  std::set<Ends> found;
  for (const auto& [name, place] : places) {
    const auto pair_with = [&, first = place](const std::string& twin) {
      if (places.contains(twin)) found.emplace(first, places.at(twin));
    };
    for (const auto& [first, second] : kEnds) {
      if (name.starts_with(first)) pair_with(std::string(second) + name.substr(first.size()));
      if (name.ends_with(first))
        pair_with(name.substr(0, name.size() - first.size()).append(second));
    }
    if (name.size() < 2 || !(name.ends_with('1') || name.ends_with('a'))) continue;
    const auto later = [sibling = name](int steps) {
      return sibling.substr(0, sibling.size() - 1) + static_cast<char>(sibling.back() + steps);
    };
    if (!places.contains(later(-1)) && !places.contains(later(2))) pair_with(later(1));
  }
  return found;
}

/// `names` are all the columns', and the weight is one that is no end.
EdgeColumns columns_at(Ends ends, Names names) {
  const auto [source, destination] = ends;
  const bool has_names = names[source].ends_with("name") || names[destination].ends_with("name");
  names[source] = names[destination] = "";
  return {source, destination, find_weight(names), has_names};
}

/// As "cited,paper", where the order says one thing and a name the other.
bool runs_backward(const Names& names, Ends ends) {
  const auto is_named = [&](std::size_t i, std::string_view Couple::* end) {
    return names[i].size() > 1 && !find_ends({names[i]}, end).empty();
  };
  return is_named(ends.first, &Couple::second) || is_named(ends.second, &Couple::first);
}

std::optional<Ends> deduced_ends(const Fields& header, const Names& names,
                                 const std::function<bool(std::size_t)>& holds_values) {
  Places left(names.size());
  std::iota(left.begin(), left.end(), 0);
  if (left.size() > 2 && is_among(stem(names[0]), kLineNumbers)) left.erase(left.begin());
  std::erase_if(left, [&](std::size_t i) { return names_attribute(header[i]); });
  // As "from_label,to_label".
  if (left.empty() && names.size() == 2) left = {0, 1};

  std::set<Ends> pairs = find_twins(names, left);
  for (const auto& [a, b] : find_couples(names, kPartners)) pairs.emplace(std::minmax(a, b));
  if (pairs.size() == 1) return *pairs.begin();
  if (left.size() > 2) {
    std::erase_if(left, [&](std::size_t i) { return find_weight({names[i]}) || holds_values(i); });
  }
  if (left.size() != 2 || runs_backward(names, {left[0], left[1]})) return std::nullopt;
  return Ends{left[0], left[1]};
}

}  // namespace

bool names_both_ends(const Fields& header) {
  const Names names = names_of(header);
  return !find_ends(names, &Couple::first).empty() && !find_ends(names, &Couple::second).empty();
}

std::optional<EdgeColumns> named_columns(const Fields& header) {
  const Names names = names_of(header);
  const auto sources = find_ends(names, &Couple::first);
  const auto destinations = find_ends(names, &Couple::second);
  // In "row,src,dst,target", the two that belong together.
  const std::set<Ends> ends = sources.size() == 1 && destinations.size() == 1
                                  ? std::set{Ends{*sources.begin(), *destinations.begin()}}
                                  : find_couples(names, kEnds);
  if (ends.size() != 1) return std::nullopt;
  return columns_at(*ends.begin(), names);
}

std::optional<EdgeColumns> deduced_columns(const Fields& header,
                                           const std::function<bool(std::size_t)>& holds_values) {
  Names names = names_of(header);
  const std::optional<Ends> ends = deduced_ends(header, names, holds_values);
  if (!ends) return std::nullopt;
  // "combined_score" is a score.
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i != ends->first && i != ends->second) names[i] = last_word(header[i]);
  }
  return columns_at(*ends, names);
}

bool names_attribute(std::string_view heading) {
  const std::string name = run_together(heading);
  return std::ranges::any_of(Names{std::string(stem(name)), last_word(heading)}, [](auto& word) {
    // These two may as well be a node, as in "v,w", or a word of a title.
    if (word == "w" || word == "data") return false;
    return is_among(word, kWeights) || is_among(word, kLikelyWeights) ||
           is_among(word, kOtherAttributes);
  });
}

bool reads_as_header(const Fields& words) {
  const Names names = names_of(words);
  const auto is_spelt_out = [&](const Ends& ends) { return names[ends.first].size() > 1; };
  return (words.size() > 2 && std::ranges::any_of(words, names_attribute)) ||
         std::ranges::any_of(find_couples(names, kPartners), is_spelt_out);
}

}  // namespace backcheck::harness
