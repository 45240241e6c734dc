// out(i, k) = sum over j of left(i, j) * right(k, j), only at given entries (i, k).
//
// Lanes share the shorter of the two rows, and each looks its columns up in the longer one, several
// at a time. Neighbouring entries share their row of `left`, so most steps of a search hit L1. It
// runs against the latency of those steps.
#include "sparse_matmul/sparse_sparse/dispatch.hpp"
#include "sparse_matmul/sparse_sparse/sampled_product.hpp"
#include "sparse_matmul/sparse_sparse/tiered_reduce.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

template <class T>
struct Intersections {
  Compressed at;
  Factors factors;
  T* out;

  struct Sum {
    T value;

    __device__ void add(Sum other) { value += other.value; }
    __device__ Sum from_lane_xor(int mask) const {
      return {__shfl_xor_sync(kFullWarp, value, mask)};
    }
  };

  struct Row {
    const int* columns;
    const T* values;
    int length;
  };

  struct Pair {
    Row shorter;
    Row longer;
    int length;
  };

  __device__ static Row row_of(const Factor& factor, int row) {
    const int begin = factor.offsets[row];
    return {factor.columns + begin, static_cast<const T*>(factor.values) + begin,
            factor.offsets[row + 1] - begin};
  }

  __device__ int count() const { return at.offsets[at.row_count]; }

  __device__ Pair open(int entry) const {
    const Row left = row_of(factors.left, at.rows[entry]);
    const Row right = row_of(factors.right, at.columns[entry]);
    return left.length < right.length ? Pair{left, right, left.length}
                                      : Pair{right, left, right.length};
  }

  __device__ Sum partial(const Pair& pair, unsigned lane, unsigned lanes) const {
    const auto& [shorter, longer, signed_length] = pair;
    const unsigned length = signed_length;
    T sum = 0;
    for (unsigned first = lane; first < length; first += lanes * kInFlight) {
      int wanted[kInFlight];
      int found[kInFlight] = {};
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        wanted[k] = __ldg(shorter.columns + min(first + k * lanes, length - 1));
      }
      for (int left = longer.length; left > 1; left -= left / 2) {
#pragma unroll
        for (int k = 0; k < kInFlight; ++k) {
          const int middle = found[k] + left / 2;
          if (__ldg(longer.columns + middle) <= wanted[k]) found[k] = middle;
        }
      }
      T terms[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const unsigned own = first + k * lanes;
        const bool meets = __ldg(longer.columns + found[k]) == wanted[k] && own < length;
        const T term =
            __ldg(shorter.values + min(own, length - 1)) * __ldg(longer.values + found[k]);
        terms[k] = meets ? term : T{0};
      }
#pragma unroll
      for (const T term : terms) sum += term;
    }
    return {sum};
  }

  __device__ void finish(int entry, Sum sum) const {
    if (at.firsts == nullptr) {
      out[at.sources == nullptr ? entry : at.sources[entry]] = sum.value;
      return;
    }
    for (int repeat = at.firsts[entry]; repeat < at.firsts[entry + 1]; ++repeat) {
      out[at.sources[repeat]] = sum.value;
    }
  }
};

}  // namespace

void launch_sampled_product(const Compressed& at, const Factors& factors, int length,
                            const MutableTensorView& out, cudaStream_t stream) {
  with_value_type(out.dtype, [&]<class T>(std::type_identity<T>) {
    launch_in_tiers(Intersections<T>{at, factors, static_cast<T*>(out.data)}, at.stored_count,
                    intersect_lanes_log2(at.stored_count, length), stream);
  });
}

}  // namespace backcheck::gpu::sparse_sparse
