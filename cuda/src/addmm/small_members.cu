// c = alpha * (sum over members and k of a b) + beta * c, for batches that broadcast along several
// axes and so would take many GEMMs. A thread takes one element of c, and loads its operands
// through L1, whose rate is the limit.
#include "addmm/small_members.hpp"
#include "addmm/tuning.hpp"
#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr int kThreads = 128;

struct OperandWalk {
  const void* data;
  Walk result;  ///< from an element of c to its first term
  Walk member;  ///< to the other members that it sums over
  std::int64_t term_stride;
};

OperandWalk walk_of(const Product& product, std::int64_t BatchAxis::* operand) {
  const Gemm& g = product.gemm;
  const bool is_a = operand == &BatchAxis::a;
  const auto& matrices = is_a ? g.a : g.b;
  const bool terms_are_neighbors = is_a != matrices.is_transposed;
  const std::int64_t across = terms_are_neighbors ? matrices.row_stride : 1;
  OperandWalk walk{matrices.data, {}, {}, terms_are_neighbors ? 1 : matrices.row_stride};
  walk.result.add_outer_axis(g.n, is_a ? 0 : across);
  walk.result.add_outer_axis(g.m, is_a ? across : 0);
  for (const BatchAxis& axis : product.axes) {
    (axis.c == 0 ? walk.member : walk.result).add_outer_axis(axis.size, axis.*operand);
  }
  return walk;
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    small_members_kernel(const __grid_constant__ OperandWalk a,
                         const __grid_constant__ OperandWalk b, T* c, std::int64_t terms,
                         Accumulator<T> alpha, Accumulator<T> beta) {
  for (auto i = thread_in_grid(); i < a.result.count; i += threads_in_grid()) {
    const T* const first_a = static_cast<const T*>(a.data) + a.result.offset(i);
    const T* const first_b = static_cast<const T*>(b.data) + b.result.offset(i);
    Accumulator<T> total = 0;
    for (std::int64_t member = 0; member < a.member.count; ++member) {
      const T* const left = first_a + a.member.offset(member);
      const T* const right = first_b + b.member.offset(member);
#pragma unroll 8
      for (std::int64_t k = 0; k < terms; ++k) {
        total += widen(left[k * a.term_stride]) * widen(right[k * b.term_stride]);
      }
    }
    total *= alpha;
    c[i] = static_cast<T>(beta == 0 ? total : total + beta * widen(c[i]));
  }
}

}  // namespace

bool has_small_members(const GemmSeries& series) {
  const std::int64_t launches = series.launches();
  if (launches < 2) return false;
  const Product& product = series.product();
  const double terms_each =
      static_cast<double>(product.gemm.k) * walk_of(product, &BatchAxis::a).member.count;
  return terms_each <= tuning::kChainPerLaunch * static_cast<double>(launches) &&
         terms_each * product.result.shape.elements() <=
             tuning::kTermsPerLaunch * static_cast<double>(launches);
}

void multiply_small_members(const Product& product, cudaStream_t stream) {
  const Gemm& g = product.gemm;
  const OperandWalk a = walk_of(product, &BatchAxis::a);
  const OperandWalk b = walk_of(product, &BatchAxis::b);
  with_storage_type(g.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (!std::is_integral_v<T>) {
      small_members_kernel<T><<<grid_for(a.result.count, kThreads), kThreads, 0, stream>>>(
          a, b, static_cast<T*>(g.c.data), g.k, static_cast<Accumulator<T>>(g.alpha),
          static_cast<Accumulator<T>>(g.beta));
    }
  });
  check_launch("addmm's small members");
}

}  // namespace backcheck::gpu::affine
