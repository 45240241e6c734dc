#include "graphs.hpp"

#include <algorithm>
#include <cmath>

#include <backcheck/harness/parallel.hpp>

namespace backcheck::bench {
namespace {

using harness::Draw;
using harness::EdgeList;
using Edge = std::pair<std::int64_t, std::int64_t>;

template <class DrawEdge>
EdgeList draw_graph(std::string_view name, std::int64_t count, const DrawEdge& draw_edge) {
  constexpr std::int64_t kChunk = 1 << 16;
  EdgeList edges{std::vector<std::int64_t>(count), std::vector<std::int64_t>(count)};
  harness::for_each_until(harness::available_cores(), [&](std::int64_t chunk) {
    Draw draw(0, name, chunk);
    for (std::int64_t k = chunk * kChunk; k < std::min(count, (chunk + 1) * kChunk); ++k) {
      std::tie(edges.src[k], edges.dst[k]) = draw_edge(draw, k);
    }
    return chunk * kChunk < count;
  });
  return edges;
}

}  // namespace

EdgeList rmat_graph(int nodes_log2, std::int64_t edges) {
  const auto label = Draw(0, "labels").permutation(std::int64_t{1} << nodes_log2);
  return draw_graph("rmat", edges, [&](Draw& draw, std::int64_t /*k*/) {
    std::int64_t src = 0;
    std::int64_t dst = 0;
    std::uint64_t bits = 0;
    for (int level = 0; level < nodes_log2; ++level, bits >>= 16) {
      if (level % 4 == 0) bits = draw.bits();
      const std::uint64_t percent = (bits & 0xffff) * 100 >> 16;
      src = 2 * src + (percent >= 76 ? 1 : 0);
      dst = 2 * dst + ((percent >= 57 && percent < 76) || percent >= 95 ? 1 : 0);
    }
    return Edge{label[src], label[dst]};
  });
}

EdgeList uniform_graph(std::int64_t nodes, std::int64_t edges) {
  return draw_graph("uniform", edges, [&](Draw& draw, std::int64_t /*k*/) {
    return Edge{draw.below(nodes), draw.below(nodes)};
  });
}

EdgeList banded_graph(std::int64_t nodes, std::int64_t degree, std::int64_t reach) {
  return draw_graph("banded", nodes * degree, [&](Draw& draw, std::int64_t k) {
    const std::int64_t near = k / degree - reach + draw.below(2 * reach + 1);
    return Edge{k / degree, std::clamp<std::int64_t>(near, 0, nodes - 1)};
  });
}

EdgeList hub_graph(std::int64_t nodes, std::int64_t edges) {
  return draw_graph("hub", edges, [&](Draw& draw, std::int64_t /*k*/) {
    const auto end = [&](std::int64_t hub) { return draw.below(10) > 0 ? hub : draw.below(nodes); };
    return Edge{end(nodes / 3), end(nodes / 2)};
  });
}

EdgeList sampled_graph(std::int64_t sources, std::int64_t edges, std::int64_t fan_in, int batch) {
  return draw_graph("batch " + std::to_string(batch), edges, [&](Draw& draw, std::int64_t k) {
    return Edge{draw.below(sources), k / fan_in};
  });
}

EdgeList drawn_graph(const harness::Attributes& row) {
  constexpr std::int64_t kReach = 100;
  const std::int64_t nodes = row.integer("nodes");
  const std::int64_t edges = row.integer("edges");
  const std::string& degrees = row.text("degrees");
  if (degrees == "uniform") return uniform_graph(nodes, edges);
  if (degrees == "local") {
    return draw_graph(degrees, edges, [&](Draw& draw, std::int64_t /*k*/) {
      const std::int64_t dst = draw.below(nodes);
      return Edge{(dst + kReach * (nodes - 1) + draw.below(2 * kReach)) % nodes, dst};
    });
  }
  const auto label = Draw(0, "labels").permutation(degrees == "pruned" ? nodes * nodes : nodes);
  return draw_graph(degrees, edges, [&](Draw& draw, std::int64_t k) {
    if (degrees == "pruned") return Edge{label[k] % nodes, label[k] / nodes};
    const auto end = [&] {
      return label[static_cast<std::size_t>(std::pow(draw.uniform(), 3) *
                                            static_cast<double>(nodes))];
    };
    return Edge{end(), end()};
  });
}

harness::EdgeList twin_graph(std::int64_t nodes, std::int64_t edges) {
  harness::EdgeList graph;
  for (std::int64_t k = 0; k < edges; ++k) {
    graph.src.push_back(k % nodes);
    graph.dst.push_back((k % nodes) ^ 1);
  }
  return graph;
}

}  // namespace backcheck::bench
