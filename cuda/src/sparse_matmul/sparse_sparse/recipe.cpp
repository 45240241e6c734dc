#include "sparse_matmul/sparse_sparse/recipe.hpp"

#include <backcheck/core/detail/sparse_checks.hpp>

namespace backcheck::gpu::sparse_sparse {
namespace {

/// Lets the operators' own checks judge a pattern.
SparseView with_any_values(std::string_view name, const SparsePattern& pattern) {
  detail::require_pattern(name, pattern);
  return {pattern, {nullptr, DType::float32, {pattern.entries()}}};
}

Use transposed(int input) { return {input, true}; }

}  // namespace

Recipe recipe_for(const SparsePattern& x, const SparsePattern& y) {
  const SparseView left = with_any_values("x", x);
  return {{{"x", x}, {"y", y}},
          {{"out", kX, out_shape(left, with_any_values("y", y)), {kX}, {kY}}}};
}

Recipe recipe_for(const SparseSparseGradPatterns& patterns) {
  const auto& [x, y, out_grad, pattern, x_grad, y_grad] = patterns;
  check(SparseSparseGradArgs{with_any_values("x", x), with_any_values("y", y),
                             with_any_values("out_grad", out_grad)});
  Recipe recipe{{{"x", x}, {"y", y}, {"out_grad", out_grad}}, {}};
  std::vector<Product>& products = recipe.products;
  if (pattern == GradientPattern::full) {
    if (x_grad) products.push_back({"x_grad", kX, x.shape, {kOutGrad}, transposed(kY)});
    if (y_grad) products.push_back({"y_grad", kY, y.shape, transposed(kX), {kOutGrad}});
    return recipe;
  }
  if (x_grad) products.push_back({"x_grad", kX, x.shape, {kOutGrad}, {kY}, Use{kX}});
  // Its transpose, so that the entries which read one column of out_grad are neighbours.
  if (y_grad) {
    products.push_back(
        {"y_grad", kY, y.shape, transposed(kOutGrad), transposed(kX), transposed(kY)});
  }
  return recipe;
}

SparseSparseGradPatterns patterns_of(const SparseSparseGradArgs& args) {
  return {args.x.pattern, args.y.pattern,          args.out_grad.pattern,
          args.pattern,   args.x_grad.has_value(), args.y_grad.has_value()};
}

std::vector<SparseResult> results_of(const SparseSparseGradArgs& args) {
  std::vector<SparseResult> results;
  if (args.x_grad) results.push_back(*args.x_grad);
  if (args.y_grad) results.push_back(*args.y_grad);
  return results;
}

}  // namespace backcheck::gpu::sparse_sparse
