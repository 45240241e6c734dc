#include "sparse_matmul/dense/densified_product.hpp"

#include "common/status.hpp"
#include "sparse_matmul/dense/tuning.hpp"

namespace backcheck::gpu {
namespace {

using namespace dense_tuning;

DenseMatrix carve_matrix(Carver& memory, const SparsePattern& pattern, DType dtype) {
  const auto per_unit = static_cast<std::int64_t>(kWideBytes / size_of(dtype));
  const std::int64_t stride = ceil_div(pattern.cols(), per_unit) * per_unit;
  return {memory.take<std::byte>(pattern.rows() * stride * size_of(dtype)), dtype,
          static_cast<int>(pattern.rows()), static_cast<int>(pattern.cols()),
          static_cast<int>(stride)};
}

/// A sum is split only where its result is small, so a few results' room is enough.
std::size_t blas_bytes(const Product& product, const SparsePattern& pattern) {
  const std::int64_t shorter = std::min(pattern.rows(), pattern.cols());
  return std::clamp<std::int64_t>(8 * shorter * product.width, 1 << 20, kBlasBytes);
}

Product sums_of(Product product) {
  product.has_dots = false;
  return product;
}

WalkSizes with_no_routes(WalkSizes sizes) {
  sizes.is_permuted = false;
  return sizes;
}

}  // namespace

bool DensifiedProduct::pays(const Product& product, const SparsePattern& pattern) {
  const auto element = static_cast<double>(size_of(product.dtype));
  if (!may_be_densified(pattern) || product.width * size_of(product.dtype) % kWideBytes != 0) {
    return false;
  }
  const auto places = static_cast<double>(pattern.rows() * pattern.cols());
  const auto entries = static_cast<double>(pattern.entries());
  const bool has_both = product.has_sums && product.has_dots;
  const double both_outputs = element == 2 ? kNarrowBothOutputs : kBothOutputs;
  const double walked = entries * product.width * element /
                        (element == 2 ? kNarrowGatherRate : kGatherRate) *
                        (has_both ? both_outputs : 1);
  const double multiplied = 2 * places * std::max<double>(product.width, kLeastWidth) /
                            (element == 2 ? kTensorCoreRate : kFmaRate);
  const double moved = (2 * places * element + entries * (4 + element)) / kMemoryRate;
  return (multiplied + moved + kFixedSeconds) * (has_both ? 2 : 1) + kLeastGainSeconds < walked;
}

DensifiedProduct::DensifiedProduct(const OrderedProduct& product, const SparsePattern& pattern,
                                   Carver& memory)
    : product_(product),
      matrix_(carve_matrix(memory, pattern, product.dtype)),
      has_non_finite_(memory.take<int>(1)),
      blas_workspace_(Blas::carve(memory, blas_bytes(product, pattern))),
      sums_(sums_of(product), with_no_routes(walk_sizes(pattern, product.order)), memory) {}

bool DensifiedProduct::serves(const PlannedPattern& plan) const {
  return !plan.may_repeat() && product_.alignment() == kWideBytes;
}

void DensifiedProduct::launch(const PlannedPattern& plan, BlasContext& context,
                              cudaStream_t stream) const {
  const Blas blas(context, blas_workspace_, stream);
  const Product& p = product_;
  const bool by_column = product_.order.by_column;
  const PlannedRows& by_row = plan.rows(kByRow);
  if (p.has_dots) {
    blas.multiply({p.dtype,
                   matrix_.rows,
                   matrix_.cols,
                   p.width,
                   {by_column ? p.gathered : p.own, p.width},
                   {by_column ? p.own : p.gathered, p.width, 0, true},
                   {matrix_.data, matrix_.row_stride}});
    pick_entries(by_row, matrix_, p.dots, stream);
  }
  if (!p.has_sums) return;
  const std::int64_t rows = by_column ? matrix_.cols : matrix_.rows;
  const std::int64_t neighbors = by_column ? matrix_.rows : matrix_.cols;
  const auto bytes = static_cast<std::int64_t>(neighbors * p.width * size_of(p.dtype));
  fill_bytes(has_non_finite_, 0, sizeof(int), stream);
  densify(by_row, p.weights, matrix_, {p.gathered, bytes, has_non_finite_}, stream);
  blas.multiply({p.dtype,
                 rows,
                 p.width,
                 neighbors,
                 {matrix_.data, matrix_.row_stride, 0, by_column},
                 {p.gathered, p.width},
                 {p.sums, p.width}});
  LaunchChain chain{stream};
  sums_.launch(plan.rows(product_.order), plan.statistics(), chain, has_non_finite_);
}

}  // namespace backcheck::gpu
