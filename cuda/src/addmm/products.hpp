// The three matrix products of addmm, over broadcast batches, as calls of a strided GEMM.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <backcheck/core/addmm.hpp>

#include "addmm/broadcast.hpp"
#include "blas/gemm.hpp"

namespace backcheck::gpu::affine {

/// Strides are in elements. One of 0 in `a` or `b` shares that operand; in `c` it sums.
struct BatchAxis {
  std::int64_t size, a, b, c;

  bool operator==(const BatchAxis&) const = default;
};

/// x y, with as few batch axes as can describe it. Members that share y and lie one after another
/// count as more rows.
struct Batches {
  std::int64_t m, k, n;
  std::vector<BatchAxis> axes;  ///< innermost first; a is x, b is y and c is out

  explicit Batches(const AffineProduct& product);
};

struct Product {
  Gemm gemm;  ///< of the first members
  std::vector<BatchAxis> axes;
  MutableTensorView result;

  /// Whether the result is all zeros, and no operand is read.
  bool is_void() const;
  /// The whole product, if one strided GEMM is that.
  std::optional<Gemm> as_one_gemm() const;
  /// The workspace that cuBLAS can put to use.
  std::size_t blas_bytes() const;
};

/// out = alpha * x y + beta * out
Product out_product(const AddmmArgs& args);
/// Nothing for a gradient that is not asked for.
std::optional<Product> x_grad_product(const AddmmGradArgs& args);
std::optional<Product> y_grad_product(const AddmmGradArgs& args);

using Multiply = std::function<void(const Gemm&)>;

/// A product as a series of strided GEMMs: each takes the longest axis, and the host walks the
/// others. A sum over members is kept in the accumulator's type, in a bounded number of copies.
class GemmSeries {
 public:
  GemmSeries(Product product, Carver& memory);

  const Product& product() const { return product_; }
  std::int64_t launches() const;

  void for_each_gemm(const Multiply& multiply) const;
  void run(const Multiply& multiply, cudaStream_t stream) const;

 private:
  Product product_;
  BatchAxis batched_{1, 0, 0, 1};
  std::int64_t members_at_once_ = 1;
  std::vector<BatchAxis> walked_;
  void* sums_ = nullptr;
  std::optional<AxisSum> join_;
};

}  // namespace backcheck::gpu::affine
