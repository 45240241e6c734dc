#include <algorithm>
#include <unordered_map>

#include <backcheck/harness/limits.hpp>

#include "files/pattern_formats.hpp"

namespace backcheck::harness {
namespace {

/// Past this many ids, and this many more for each edge, most nodes would have no edge.
constexpr std::uint64_t kIdsKept = 1 << 16;
constexpr std::uint64_t kIdsKeptPerEdge = 16;

/// Replaces each id by its rank, and returns how many there are.
std::int64_t rank_ids(Pattern& graph) {
  std::unordered_map<std::uint64_t, std::int64_t> arrival;
  for (auto* ends : {&graph.row, &graph.col}) {
    for (std::int64_t& end : *ends) end = arrival.try_emplace(end, arrival.size()).first->second;
  }
  std::vector<std::pair<std::uint64_t, std::int64_t>> rising(arrival.begin(), arrival.end());
  std::ranges::sort(rising);
  std::vector<std::int64_t> ranks(rising.size());
  for (std::int64_t rank = 0; rank < std::ssize(rising); ++rank) ranks[rising[rank].second] = rank;
  for (auto* ends : {&graph.row, &graph.col}) {
    for (std::int64_t& end : *ends) end = ranks[end];
  }
  return std::ssize(ranks);
}

}  // namespace

void number_nodes(Pattern& graph) {
  if (graph.entries() == 0) return;
  std::uint64_t smallest = UINT64_MAX;
  std::uint64_t largest = 0;
  for (const auto* ends : {&graph.row, &graph.col}) {
    for (const std::uint64_t id : *ends) {
      smallest = std::min(smallest, id);
      largest = std::max(largest, id);
    }
  }
  using std::to_string;
  if (largest < std::min<std::uint64_t>(kIdsKept + kIdsKeptPerEdge * graph.entries(), kMostSide)) {
    graph.rows = static_cast<std::int64_t>(largest) + 1;
    graph.assumptions.push_back(
        "nodes are numbered from 0" +
        (smallest == 0 ? "" : ", though none below " + to_string(smallest) + " has an edge"));
  } else {
    graph.rows = rank_ids(graph);
    graph.assumptions.push_back("the " + to_string(graph.rows) + " node ids from " +
                                to_string(smallest) + " to " + to_string(largest) +
                                " are too far apart to keep, and are renumbered from 0 in order");
  }
  graph.cols = graph.rows;
}

}  // namespace backcheck::harness
