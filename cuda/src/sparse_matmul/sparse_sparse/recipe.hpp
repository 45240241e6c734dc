// Each result as a product of the inputs and their transposes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <backcheck/cuda/sparse_sparse.hpp>

namespace backcheck::gpu::sparse_sparse {

/// An input's place among a call's inputs.
inline constexpr int kX = 0;
inline constexpr int kY = 1;
inline constexpr int kOutGrad = 2;

struct Input {
  std::string_view name;
  SparsePattern pattern;
};

struct Use {
  int input;
  bool is_transposed = false;

  bool operator==(const Use&) const = default;
};

struct Product {
  std::string_view name;
  int like;  ///< the input whose index type it has
  Shape shape;
  Use left;
  Use right;
  /// With this, the result is left times the transpose of right, at these entries alone.
  std::optional<Use> at{};
};

struct Recipe {
  std::vector<Input> inputs;
  std::vector<Product> products;
};

/// These check the patterns' shapes and types.
Recipe recipe_for(const SparsePattern& x, const SparsePattern& y);
Recipe recipe_for(const SparseSparseGradPatterns& patterns);

SparseSparseGradPatterns patterns_of(const SparseSparseGradArgs& args);
/// In the order of the recipe's products.
std::vector<SparseResult> results_of(const SparseSparseGradArgs& args);

}  // namespace backcheck::gpu::sparse_sparse
