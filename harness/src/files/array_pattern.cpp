// Graphs and matrices that NumPy saved as plain arrays.
#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/limits.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "files/archive.hpp"
#include "files/fields.hpp"
#include "files/npy.hpp"
#include "files/pattern_formats.hpp"

namespace backcheck::harness {
namespace {

constexpr std::array<std::array<const char*, 2>, 4> kEndNames{
    {{"src_index", "dst_index"}, {"src", "dst"}, {"source", "target"}, {"row", "col"}}};
constexpr std::array kWeightNames{"edge_weight", "weight", "data"};

/// `graph` has its ends. `archive`, if there is one, may have their weights.
Pattern finish_graph(Pattern graph, const Archive* archive) {
  graph.format = "NumPy edges";
  require_in_range("sources", graph.row, INT64_MAX);
  require_in_range("destinations", graph.col, INT64_MAX);
  const auto* weights = std::ranges::find_if(kWeightNames, [&](const char* name) {
    return archive != nullptr && archive->contains(name);
  });
  if (weights == kWeightNames.end()) {
    graph.values.assign(graph.row.size(), 1);
    graph.assumptions.emplace_back("every value is 1");
  } else {
    graph.values = reals_of(numbers_of(*weights, archive->read(*weights)));
    graph.assumptions.push_back(fmt::format("{} holds weights", *weights));
  }
  if (graph.col.size() != graph.row.size() || graph.values.size() != graph.row.size()) {
    throw InvalidArgument(fmt::format("there are {} sources, {} destinations and {} values",
                                      graph.row.size(), graph.col.size(), graph.values.size()));
  }
  number_nodes(graph);
  return graph;
}

bool holds_pairs(const Tensor& array) {
  const Shape& shape = array.shape();
  return is_integer(array.dtype()) && shape.rank() == 2 && (shape[0] == 2 || shape[1] == 2);
}

Pattern edges_of(const Tensor& pairs, const Archive* archive) {
  const bool by_column = pairs.shape()[0] == 2;
  Pattern graph{
      .assumptions = {fmt::format("each {} of the {} integers is one directed edge",
                                  by_column ? "column" : "row", to_string(pairs.shape()))}};
  const std::vector<std::int64_t> ends = pairs.indices();
  const std::size_t count = ends.size() / 2;
  graph.row.resize(count);
  graph.col.resize(count);
  for (std::size_t k = 0; k < count; ++k) {
    graph.row[k] = ends[by_column ? k : 2 * k];
    graph.col[k] = ends[by_column ? count + k : 2 * k + 1];
  }
  return finish_graph(std::move(graph), archive);
}

/// Whether the matrix could as well be a table of edges, whose fields run along `axis`.
bool may_list_edges(const Tensor& matrix, int axis) {
  const std::int64_t fields = matrix.shape()[axis];
  const std::int64_t edges = matrix.shape()[1 - axis];
  // Two ends, then a weight or a relation, and in a row for each edge perhaps a time.
  if (fields < 2 || fields > 3 + axis || edges < 2 || edges == fields) return false;
  int node_fields = 0;
  double largest_node = 0;
  std::int64_t zeros = 0;
  for (std::int64_t field = 0; field < fields; ++field) {
    bool is_whole = true;
    double largest = 0;
    for (std::int64_t k = 0; k < edges; ++k) {
      const auto value =
          static_cast<double>(matrix.get(axis == 0 ? field * edges + k : k * fields + field));
      is_whole &= value >= 0 && value == std::floor(value);
      largest = std::max(largest, value);
      zeros += value == 0 ? 1 : 0;
    }
    if (!is_whole) continue;
    ++node_fields;
    largest_node = std::max(largest_node, largest);
  }
  const bool is_mask = fields > 2 && largest_node <= 1;
  const bool is_sparse = fields > 3 && 2 * zeros >= matrix.size();
  return node_fields >= 2 && !is_mask && !is_sparse;
}

Pattern nonzeros_of(const Tensor& array) {
  const Shape& shape = array.shape();
  if (shape.rank() != 1 && shape.rank() != 2) {
    throw InvalidArgument("the array", "a matrix, a vector or pairs of nodes",
                          "shape " + to_string(shape));
  }
  if (shape.rank() == 2 && (may_list_edges(array, 0) || may_list_edges(array, 1))) {
    throw InvalidArgument(fmt::format(
        "this {} array of shape {} may list edges or be a dense matrix; save edges as integers of "
        "shape [2, E] or with numpy.savez(file, src=..., dst=..., weight=...), and a matrix with "
        "scipy.sparse.save_npz",
        name_of(array.dtype()), to_string(shape)));
  }
  Pattern matrix{.rows = shape[0], .cols = shape.row().elements(), .format = "NumPy dense"};
  require_in_range("shape", std::array{matrix.rows, matrix.cols}, kMostSide + 1);
  if (shape.rank() == 1) matrix.assumptions.emplace_back("the vector is one column");
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const auto value = static_cast<double>(array.get(i));
    if (value != 0) matrix.add(i / matrix.cols, i % matrix.cols, value);
  }
  matrix.assumptions.push_back(
      fmt::format("zeros are not entries, and there are {}", array.size() - matrix.entries()));
  return matrix;
}

}  // namespace

Pattern pattern_of_array(const Tensor& array) {
  const bool is_square = array.shape() == Shape{2, 2};
  return holds_pairs(array) && !is_square ? edges_of(array, nullptr) : nonzeros_of(array);
}

Pattern pattern_of_archive(const Archive& archive) {
  // The second is that of the citation and co-purchase graphs that GNN papers share.
  for (const std::string prefix : {"", "adj_"}) {
    if (archive.contains(prefix + "shape")) return read_scipy_matrix(archive, prefix);
  }
  if (archive.contains("edge_index")) {
    const Tensor pairs = numbers_of("edge_index", archive.read("edge_index"));
    if (holds_pairs(pairs)) return edges_of(pairs, &archive);
    throw InvalidArgument("edge_index", "integers of shape [2, edges]",
                          fmt::format("{} {}", name_of(pairs.dtype()), to_string(pairs.shape())));
  }
  for (const auto& [source, destination] : kEndNames) {
    if (!archive.contains(source)) continue;
    return finish_graph(
        {.row = archive.integers(source),
         .col = archive.integers(destination),
         .assumptions = {fmt::format("edges go from {} to {}", source, destination)}},
        &archive);
  }
  const std::vector<std::string> names = archive.names();
  if (names.size() == 1) return pattern_of_array(numbers_of("the array", archive.read(names[0])));
  throw InvalidArgument("its arrays",
                        "those of a SciPy matrix, an edge_index, a src and a dst, or one alone",
                        "[" + excerpt(fmt::format("{}", fmt::join(names, ", "))) + "]");
}

}  // namespace backcheck::harness
