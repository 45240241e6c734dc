// Recipes that reach each compiled form of the tuned sparse kernels. scripts/test-reach checks
// that.
#include "sparse_matmul/recipes.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

using Sizes = ByName<std::int64_t>;

std::vector<std::string> all_outputs(const Kind& kind) {
  if (kind.pass == Pass::forward) return {"out"};
  return {"x_grad", "y_grad"};
}

std::vector<Case> with_dense(const Kind& kind, DType dtype) {
  std::vector<Case> cases;
  const bool is_masked = kind.operands == Operands::masked;
  const auto add = [&](std::int64_t rows, std::int64_t neighbors, std::int64_t width,
                       std::int64_t entries, const char* cols_filled) {
    const Sizes sizes{{"batch", 1},
                      {"rows", rows},
                      {is_masked ? "cols" : "inner", neighbors},
                      {is_masked ? "inner" : "cols", width},
                      {"entries", entries}};
    cases.push_back(recipe_case(
        dtype, sizes,
        {{"rows_filled", "equal runs"}, {"cols_filled", cols_filled}, {"order", "shuffled"}}, {},
        all_outputs(kind)));
  };
  const auto element = static_cast<std::int64_t>(size_of(dtype));
  // One packet a lane and two, of an element, 4 bytes, 8 and 16.
  for (const std::int64_t bytes : {7 * element, 67 * element, 40L, 264L, 128L, 1024L}) {
    add(1000, 1000, bytes / element, 8000, "uniform");
  }
  if (element == 2) {
    for (const std::int64_t width : {18, 70}) add(1000, 1000, width, 8000, "uniform");
  }
  // So full that it is made dense, unless it repeats entries.
  for (const char* order : {"distinct", "shuffled"}) {
    add(1000, 1100, 1024, 440'000, "uniform");
    cases.back().recipe.value().choices["order"] = order;
  }
  // Rows that share most neighbours, some of them long; and tiles that are cut to fill their lanes.
  add(1000, 1100, 1024, 40'000, "uniform");
  cases.back().recipe.value().choices["rows_filled"] = "power law";
  add(12'000, 12'000, 300, 300'000, "uniform");
  // The lean kernels, for many short rows.
  for (const std::int64_t bytes : {128, 256, 512}) {
    add(70'000, 70'000, bytes / element, 70'000, "banded");
  }
  for (const std::int64_t width : {47, 50, 100}) add(70'000, 70'000, width, 70'000, "banded");
  // A dense operand past the cache, whose tiles are narrowed.
  if (dtype == DType::float32) add(42'000, 42'000, 256, 1'400'000, "uniform");
  // Scattered values, which are routed.
  add(1 << 16, 1 << 19, dtype == DType::float32 ? 128 : 4, 9 << 19, "uniform");
  if (kind.pass == Pass::backward && kind.format == SparseFormat::coo) {
    add(1 << 16, 1 << 19, 4, 9 << 19, "uniform");
    cases.back().outputs = {"x_grad"};
  }
  if (is_masked) {
    // Each tile of the transposition.
    add(100, 24, 100'000, 1000, "uniform");
    add(100, 100'000, 24, 1000, "uniform");
    add(100, 2000, 2000, 1000, "uniform");
  }
  return cases;
}

std::vector<Case> all_sparse(const Kind& kind, DType dtype) {
  std::vector<Case> cases;
  // Each row of the result has `segments` times `length` terms, among `cols` columns.
  const auto add = [&](std::int64_t segments, std::int64_t length, std::int64_t cols) {
    constexpr std::int64_t kRows = 64;
    constexpr std::int64_t kInner = 1024;
    const Sizes sizes{{"batch", 1},
                      {"rows", kRows},
                      {"inner", kInner},
                      {"cols", cols},
                      {"entries", kRows * segments},
                      {"y_entries", kInner * length}};
    cases.push_back(
        recipe_case(dtype, sizes, {{"rows_filled", "equal runs"}}, {}, all_outputs(kind)));
  };
  // The gradients' products take the same kernels.
  if (kind.pass == Pass::backward) return cases;
  // Each shape of sort, with narrow keys and with wide ones.
  for (const std::int64_t length : {2, 8, 16, 32, 64, 128, 256}) add(7, length, 1 << 19);
  add(56, 64, 1 << 19);
  for (const std::int64_t segments : {7, 56, 224}) add(segments, 16, 1 << 26);
  // Ranked, direct and pooled rows.
  add(100, 64, 1 << 16);
  add(16, 16, 512);
  add(8, 1024, 4096);
  return cases;
}

}  // namespace

std::vector<Case> for_tuned_kernels(const Kind& kind, DType dtype) {
  return kind.operands == Operands::sparse_sparse ? all_sparse(kind, dtype)
                                                  : with_dense(kind, dtype);
}

}  // namespace backcheck::properties::sparse_matmul
