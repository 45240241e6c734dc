// The sparse products at working sizes.
#include "sparse_matmul/recipes.hpp"

#include <algorithm>

namespace backcheck::properties::sparse_matmul {
namespace {

void draw_call(const Kind& kind, Draw& draw, const Where& where, Case& c) {
  c.outputs = {"out"};
  if (kind.pass == Pass::backward) c.outputs = draw_outputs(draw, {"x_grad", "y_grad"});
  if (kind.operands == Operands::sparse_sparse && kind.pass == Pass::backward) {
    c.attributes.set("pattern", draw.one_of(where.filter("pattern", pattern_setting().choices)));
  }
  std::string& order = c.recipe.value().choices.at("order");
  if (order == "distinct" && where.clauses().contains("entries")) order = "sorted";
}

Cost cost(const Kind& kind, const Case& c) {
  const double batch = size_in(c, "batch");
  const double m = size_in(c, "rows");
  const double k = size_in(c, "inner");
  const double n = size_in(c, "cols");
  const double entries = batch * size_in(c, "entries");
  if (kind.operands == Operands::sparse_sparse) {
    const double most_entries = std::max(entries, batch * size_in(c, "y_entries"));
    // The oracle keeps every term, and skew may give several times the likely number.
    const double terms = likely_terms(kind, c);
    return {std::max({batch * std::max({m, k, n}), 3 * most_entries, 4 * terms}), terms, terms};
  }
  if (kind.operands == Operands::masked) {
    return {std::max({batch * m * k, batch * k * n, 3 * entries}), entries * k,
            std::max(entries, k)};
  }
  return {std::max({batch * m * n, batch * k * n, 3 * entries}), entries * n, std::max(entries, n)};
}

/// The sizes are the batch, the sparse matrix's rows and columns, the dense width, and the entries.
std::vector<Aim> aims_with_dense(const Kind& kind) {
  constexpr double kUsual = 0x1p27;
  std::vector<Aim> aims{
      {5, {{1, 1}, {129, 1 << 18}, {129, 1 << 18}, {8, 1024}, {1 << 12, 1 << 21}}, kUsual},
      {3, {{2, 64}, {32, 4096}, {32, 4096}, {8, 512}, {256, 1 << 15}}, kUsual},
      {1, {{256, 1 << 14}, {2, 64}, {2, 64}, {1, 64}, {2, 256}}, kUsual},
      {2, {{1, 1}, {129, 4096}, {129, 4096}, {32, 4096}, {1 << 14, 1 << 21}}, kUsual},
      {1, {{1, 1}, {1, 256}, {1024, 1 << 20}, {1, 256}, {1 << 16, 1 << 22}}, kUsual},
      {1, {{1, 1}, {1024, 1 << 20}, {1, 256}, {1, 256}, {1 << 16, 1 << 22}}, kUsual},
      // Many short rows, with their neighbours near or far.
      {2, {{1, 1}, {1 << 16, 1 << 19}, {1 << 16, 1 << 19}, {16, 256}, {1 << 16, 1 << 20}}, kUsual},
      // So many values, far from their stored order, take a detour of their own.
      {1,
       {{1, 1}, {1 << 16, 1 << 20}, {1 << 16, 1 << 20}, {1, 16}, {1 << 22, 1 << 23}},
       kUsual,
       {{"rows_filled", "uniform"}, {"cols_filled", "uniform"}, {"order", "shuffled"}}}};
  if (kind.operands == Operands::masked) {
    for (Aim& aim : aims) std::swap(aim.sizes[2], aim.sizes[3]);
  }
  return aims;
}

/// The sizes are the batch, the three sides, and the entries of x and of the others.
std::vector<Aim> aims_all_sparse() {
  constexpr double kUsual = 0x1p22;
  return {
      {4,
       {{1, 1},
        {129, 1 << 18},
        {129, 1 << 18},
        {129, 1 << 18},
        {1 << 10, 1 << 20},
        {1 << 10, 1 << 20}},
       kUsual},
      {2, {{2, 256}, {16, 2048}, {16, 2048}, {16, 2048}, {64, 1 << 13}, {64, 1 << 13}}, kUsual},
      // Long rows of the result, dense or spread far.
      {3,
       {{1, 1}, {8, 1024}, {8, 4096}, {256, 1 << 15}, {64, 1 << 15}, {1 << 12, 1 << 19}},
       2 * kUsual},
      {2,
       {{1, 1}, {8, 1024}, {8, 4096}, {1 << 16, 1 << 25}, {64, 1 << 15}, {1 << 10, 1 << 18}},
       kUsual},
      // Few long segments to a row.
      {1, {{1, 1}, {8, 128}, {8, 64}, {4096, 1 << 15}, {64, 1024}, {1 << 16, 1 << 19}}, 2 * kUsual},
      // Long sums.
      {1,
       {{1, 1}, {1, 64}, {1024, 1 << 18}, {1, 64}, {1 << 12, 1 << 18}, {1 << 10, 1 << 16}},
       kUsual}};
}

}  // namespace

double likely_terms(const Kind& kind, const Case& c) {
  const double x = size_in(c, "entries");
  const double others = size_in(c, "y_entries");
  const double forward = x * others / size_in(c, "inner");
  const double backward =
      std::max(others * others / size_in(c, "cols"), x * others / size_in(c, "rows"));
  return size_in(c, "batch") * (kind.pass == Pass::forward ? forward : backward);
}

WorkingSizes working_sizes(const Kind& kind) {
  const bool is_all_sparse = kind.operands == Operands::sparse_sparse;
  WorkingSizes working{
      .extents = {{"batch"}, {"rows"}, {"inner"}, {"cols"}, {"entries", 1, true}},
      .choices = {spread_choice("rows_filled"),
                  Setting::one_of("cols_filled", {"uniform", "banded", "power law", "hub"}),
                  Setting::one_of("order", {"distinct", "sorted", "by row", "shuffled"}),
                  Setting::index_dtype(), values_choice()},
      .aims = is_all_sparse ? aims_all_sparse() : aims_with_dense(kind),
      .draw = std::bind_front(draw_call, kind),
      .cost = std::bind_front(cost, kind),
      .make = std::bind_front(is_all_sparse ? make_all_sparse : make_with_dense, kind),
      .for_tuned_kernels = std::bind_front(for_tuned_kernels, kind)};
  if (is_all_sparse) {
    working.extents.push_back({"y_entries", 1, true, "entries"});
  } else {
    working.choices.push_back(Setting::one_of("shared", {"none", "y", "x", "both"}));
  }
  return working;
}

}  // namespace backcheck::properties::sparse_matmul
