#include "sparse_matmul/dense/densified_product.hpp"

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

Gemm sums_gemm(const OrderedProduct& p, const DenseMatrix& matrix) {
  const bool by_column = p.order.by_column;
  return {p.dtype,
          by_column ? matrix.cols : matrix.rows,
          p.width,
          by_column ? matrix.rows : matrix.cols,
          {matrix.data, matrix.row_stride, 0, by_column},
          {p.gathered, p.width},
          {p.sums, p.width}};
}

Gemm dots_gemm(const OrderedProduct& p, const DenseMatrix& matrix) {
  const bool by_column = p.order.by_column;
  return {p.dtype,
          matrix.rows,
          matrix.cols,
          p.width,
          {by_column ? p.gathered : p.own, p.width},
          {by_column ? p.own : p.gathered, p.width, 0, true},
          {matrix.data, matrix.row_stride}};
}

std::size_t blas_bytes(const OrderedProduct& p, const DenseMatrix& matrix) {
  return std::max(p.has_sums ? Blas::bytes_for(sums_gemm(p, matrix)) : 0,
                  p.has_dots ? Blas::bytes_for(dots_gemm(p, matrix)) : 0);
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
      blas_workspace_(Blas::carve(memory, blas_bytes(product, matrix_))) {}

bool DensifiedProduct::serves(const PlannedPattern& plan) const {
  return !plan.may_repeat() && product_.alignment() == kWideBytes;
}

void DensifiedProduct::launch(const PlannedPattern& plan, BlasContext& context,
                              cudaStream_t stream) const {
  const Blas blas(context, blas_workspace_, stream);
  const PlannedRows& by_row = plan.rows(kByRow);
  if (product_.has_sums) {
    densify(by_row, product_.weights, matrix_, stream);
    blas.multiply(sums_gemm(product_, matrix_));
  }
  if (product_.has_dots) blas.multiply(dots_gemm(product_, matrix_));
  finish_densified(product_, plan.rows(product_.order), by_row, matrix_, stream);
}

}  // namespace backcheck::gpu
