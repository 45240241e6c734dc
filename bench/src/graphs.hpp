// Large synthetic graphs. Each depends on its sizes alone.
#pragma once

#include <backcheck/harness/case.hpp>
#include <backcheck/harness/generators.hpp>

namespace backcheck::bench {

/// Power-law: Graph500's R-MAT (0.57, 0.19, 0.19, 0.05), with its nodes renumbered at random.
harness::EdgeList rmat_graph(int nodes_log2, std::int64_t edges);
harness::EdgeList uniform_graph(std::int64_t nodes, std::int64_t edges);
/// Each node sends `degree` edges, to random nodes that are at most `reach` away.
harness::EdgeList banded_graph(std::int64_t nodes, std::int64_t degree, std::int64_t reach);
/// One node sends nine edges in ten, and another receives nine in ten.
harness::EdgeList hub_graph(std::int64_t nodes, std::int64_t edges);
/// As a neighbour sampler gives it: `fan_in` random sources for each destination in turn.
harness::EdgeList sampled_graph(std::int64_t sources, std::int64_t edges, std::int64_t fan_in,
                                int batch);
/// With the `nodes`, `edges` and `degrees` of a drawn row, as drawn/graphs.py reads them.
harness::EdgeList drawn_graph(const harness::Attributes& row);
/// Edge k joins node k modulo `nodes`, which is even, to its twin: the last edges reach the last
/// rows.
harness::EdgeList twin_graph(std::int64_t nodes, std::int64_t edges);

}  // namespace backcheck::bench
