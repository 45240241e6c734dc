#include "addmm/staged.hpp"

#include <algorithm>

#include <backcheck/core/detail/checks.hpp>

#include "blas/blas.hpp"

namespace backcheck::gpu::affine {
namespace {

using detail::require_data;

/// With a beta of 1, cuBLAS on Hopper rounds a 16-bit product before it adds it in place. With -1
/// it does not, and negating `input` is exact.
double input_sign(const AffineProduct& p) {
  return size_of(p.x.dtype) == 2 && static_cast<float>(p.beta) == 1 ? -1 : 1;
}

Product checked_product(const AddmmArgs& args) {
  check(args);
  Product product = out_product(args);
  product.gemm.beta *= input_sign(args.product);
  return product;
}

}  // namespace

StagedForward::StagedForward(const AddmmArgs& args, Carver& memory)
    : input(args.product.input),
      beta(args.product.beta),
      out(checked_product(args), memory),
      blas_workspace(Blas::carve(memory, out.product().blas_bytes())) {}

void StagedForward::run(const RunSeries& run_series, cudaStream_t stream) const {
  const Product& product = out.product();
  if (product.is_void()) return spread(input, product.result, beta, stream);
  // The GEMM applies beta, so that beta * input is not rounded before it is added.
  if (beta != 0) spread(input, product.result, product.gemm.beta == beta ? 1 : -1, stream);
  run_series(out);
}

StagedBackward::StagedBackward(const AddmmGradArgs& args, Carver& memory, bool is_reserve) {
  check(args);
  if (args.input_grad) {
    input_grad.emplace(args.out_grad, *args.input_grad, args.product.beta, memory);
  }
  std::size_t blas_bytes = 0;
  const auto plan = [&](std::optional<Product> product, std::optional<GemmSeries>& series) {
    if (!product) return;
    blas_bytes = std::max(blas_bytes, product->blas_bytes());
    series.emplace(std::move(*product), memory);
  };
  plan(x_grad_product(args), x_grad);
  plan(y_grad_product(args), y_grad);
  blas_workspace = Blas::carve(memory, is_reserve ? 0 : blas_bytes);
}

void StagedBackward::run(const RunSeries& run_series, cudaStream_t stream) const {
  if (input_grad) input_grad->run(stream);
  if (x_grad) run_series(*x_grad);
  if (y_grad) run_series(*y_grad);
}

void require_pointers(const AddmmArgs& args) {
  const AffineProduct& p = args.product;
  if (p.beta != 0) require_data("input", p.input);
  if (p.alpha != 0) {
    require_data("x", p.x);
    require_data("y", p.y);
  }
  require_data("out", args.out);
}

void require_pointers(const AddmmGradArgs& args) {
  const AffineProduct& p = args.product;
  if (args.y_grad && p.alpha != 0) require_data("x", p.x);
  if (args.x_grad && p.alpha != 0) require_data("y", p.y);
  require_data("out_grad", args.out_grad);
  require_data("input_grad", args.input_grad);
  require_data("x_grad", args.x_grad);
  require_data("y_grad", args.y_grad);
}

}  // namespace backcheck::gpu::affine
