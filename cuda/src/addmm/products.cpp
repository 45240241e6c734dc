#include "addmm/products.hpp"

#include <algorithm>

#include "addmm/tuning.hpp"
#include "blas/blas.hpp"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

bool is_summed(const BatchAxis& axis) { return axis.c == 0; }

std::int64_t members_of(const std::vector<BatchAxis>& axes) {
  std::int64_t members = 1;
  for (const BatchAxis& axis : axes) members *= axis.size;
  return members;
}

void set_batch(Gemm& gemm, const BatchAxis& axis) {
  gemm.batch = axis.size;
  gemm.a.batch_stride = axis.a;
  gemm.b.batch_stride = axis.b;
  gemm.c.batch_stride = axis.c;
}

void advance(Gemm& gemm, const BatchAxis& axis, std::int64_t steps) {
  gemm.advance(steps * axis.a, steps * axis.b, steps * axis.c);
  if (is_summed(axis) && steps > 0) gemm.beta = 1;
}

}  // namespace

Batches::Batches(const AffineProduct& product)
    : m(size_from_end(product.x.shape, 1)),
      k(size_from_end(product.x.shape, 0)),
      n(size_from_end(product.y.shape, 0)) {
  const Shape out = out_shape(product);
  BatchAxis next{0, m * k, k * n, m * n};
  for (int axis = 2; axis < out.rank(); ++axis) {
    const std::int64_t size = size_from_end(out, axis);
    if (size == 1) continue;
    const bool shares_x = size_from_end(product.x.shape, axis) == 1;
    const bool shares_y = size_from_end(product.y.shape, axis) == 1;
    const BatchAxis found{size, shares_x ? 0 : next.a, shares_y ? 0 : next.b, next.c};
    if (axes.empty() && shares_y) {
      m *= size;
    } else if (!axes.empty() && (axes.back().a == 0) == shares_x &&
               (axes.back().b == 0) == shares_y) {
      axes.back().size *= size;
    } else {
      axes.push_back(found);
    }
    if (!shares_x) next.a *= size;
    if (!shares_y) next.b *= size;
    next.c *= size;
  }
}

bool Product::is_void() const {
  return gemm.alpha == 0 || gemm.m == 0 || gemm.n == 0 || gemm.k == 0 || members_of(axes) == 0;
}

std::optional<Gemm> Product::as_one_gemm() const {
  if (is_void() || axes.size() > 1 || std::ranges::any_of(axes, is_summed)) return {};
  Gemm whole = gemm;
  if (!axes.empty()) set_batch(whole, axes[0]);
  return whole;
}

std::size_t Product::blas_bytes() const {
  if (is_void()) return 0;
  return Blas::bytes_for(as_one_gemm().value_or(gemm));
}

Product out_product(const AddmmArgs& args) {
  const AffineProduct& p = args.product;
  auto [m, k, n, axes] = Batches(p);
  return {
      {p.x.dtype, m, n, k, {p.x.data, k}, {p.y.data, n}, {args.out.data, n}, 1, p.alpha, p.beta},
      std::move(axes),
      args.out};
}

std::optional<Product> x_grad_product(const AddmmGradArgs& args) {
  if (!args.x_grad) return {};
  const AffineProduct& p = args.product;
  auto [m, k, n, axes] = Batches(p);
  for (BatchAxis& axis : axes) axis = {axis.size, axis.c, axis.b, axis.a};
  const Gemm gemm{.dtype = p.x.dtype,
                  .m = m,
                  .n = k,
                  .k = n,
                  .a = {args.out_grad.data, n},
                  .b = {.data = p.y.data, .row_stride = n, .is_transposed = true},
                  .c = {args.x_grad->data, k},
                  .alpha = p.alpha};
  return Product{gemm, std::move(axes), *args.x_grad};
}

std::optional<Product> y_grad_product(const AddmmGradArgs& args) {
  if (!args.y_grad) return {};
  const AffineProduct& p = args.product;
  auto [m, k, n, axes] = Batches(p);
  for (BatchAxis& axis : axes) axis = {axis.size, axis.a, axis.c, axis.b};
  const Gemm gemm{.dtype = p.x.dtype,
                  .m = k,
                  .n = n,
                  .k = m,
                  .a = {.data = p.x.data, .row_stride = k, .is_transposed = true},
                  .b = {args.out_grad.data, n},
                  .c = {args.y_grad->data, n},
                  .alpha = p.alpha};
  return Product{gemm, std::move(axes), *args.y_grad};
}

GemmSeries::GemmSeries(Product product, Carver& memory)
    : product_(std::move(product)), walked_(product_.axes) {
  if (product_.is_void() || walked_.empty()) return;
  const MutableTensorView& result = product_.result;
  const std::int64_t elements = result.shape.elements();
  const std::int64_t copy_bytes = elements * accumulator_size(result.dtype);
  const auto at_once = [&](const BatchAxis& axis) {
    if (!is_summed(axis)) return axis.size;
    return std::clamp<std::int64_t>(tuning::kBatchSumBytes / copy_bytes, 1, axis.size);
  };
  const auto longest = std::ranges::max_element(walked_, {}, at_once);
  batched_ = *longest;
  members_at_once_ = at_once(batched_);
  walked_.erase(longest);

  const std::int64_t copies = is_summed(batched_) ? members_at_once_ : 1;
  if (copies > 1 || (size_of(result.dtype) == 2 && std::ranges::any_of(product_.axes, is_summed))) {
    sums_ = memory.take<std::byte>(copies * copy_bytes);
    join_.emplace(TensorView{sums_, accumulator_type(result.dtype), {copies, elements}},
                  MutableTensorView{result.data, result.dtype, {elements}}, product_.gemm.alpha,
                  memory);
  }
}

std::int64_t GemmSeries::launches() const {
  return product_.is_void() ? 0 : members_of(walked_) * ceil_div(batched_.size, members_at_once_);
}

void GemmSeries::for_each_gemm(const Multiply& multiply) const {
  Gemm first = product_.gemm;
  set_batch(first, batched_);
  if (is_summed(batched_)) first.c.batch_stride = product_.result.shape.elements();
  if (join_) {
    first.c.data = sums_;
    first.c_is_accumulator = true;
    first.alpha = 1;
  }
  const std::int64_t rounds = ceil_div(batched_.size, members_at_once_);
  for (std::int64_t launch = 0, count = launches(); launch < count; ++launch) {
    Gemm gemm = first;
    const std::int64_t member = launch % rounds * members_at_once_;
    advance(gemm, batched_, member);
    gemm.batch = std::min(members_at_once_, batched_.size - member);
    std::int64_t position = launch / rounds;
    for (const BatchAxis& axis : walked_) {
      advance(gemm, axis, position % axis.size);
      position /= axis.size;
    }
    multiply(gemm);
  }
}

void GemmSeries::run(const Multiply& multiply, cudaStream_t stream) const {
  if (product_.is_void()) return clear(product_.result, stream);
  for_each_gemm(multiply);
  if (join_) join_->run(stream);
}

}  // namespace backcheck::gpu::affine
