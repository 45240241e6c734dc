// spread: to[i] = scale * from[offset(i)], a thread for each packet of `to`.
// sum:    to[i] = scale * sum over j of from[kept(i) + summed(j)]. Neighbouring threads take
//         neighbouring packets, whichever of i and j runs along the innermost axis; the threads of
//         a block that share an i are then joined by a tree in shared memory.
// Both run against memory bandwidth.
#include "addmm/broadcast.hpp"
#include "addmm/tuning.hpp"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

using tuning::kSumLoads;
using tuning::kSumThreads;

constexpr int kSpreadThreads = 256;

/// Calls `body(T{}, V{})` with the storage type and the packet, as types.
template <class Body>
void with_packet(DType dtype, bool is_wide, Body&& body) {
  with_storage_type(dtype, [&]<class T>(std::type_identity<T> type) {
    if constexpr (kHasWidePackets<T>) {
      if (is_wide) return body(type, std::integral_constant<int, kWideBytes / sizeof(T)>{});
    }
    if constexpr (!std::is_integral_v<T>) body(type, std::integral_constant<int, 1>{});
  });
}

template <class T, int V>
__global__ void __launch_bounds__(kSpreadThreads)
    spread_kernel(const T* from, T* to, const __grid_constant__ Walk walk, Accumulator<T> scale) {
  using Unpacked = typename Packet<T, V>::Unpacked;
  for (auto i = thread_in_grid() * V; i < walk.count; i += threads_in_grid() * V) {
    const T* source = from + walk.offset(i);
    Unpacked values = walk.strides[0] == 0 ? Unpacked::filled(widen(*source))
                                           : Packet<T, V>::load(source).unpack();
#pragma unroll
    for (int v = 0; v < V; ++v) values[v] *= scale;
    Packet<T, V>::store(to + i, values);
  }
}

struct Sum {
  SumAxes axes;
  bool keeps_innermost;
  int summed_lanes;
  void* to;
  DType to_type;
  bool stores_packets;
};

template <class Acc>
__device__ void store_result(const Sum& sum, std::int64_t at, Acc value) {
  if (sum.to_type == DType::float16) {
    static_cast<__half*>(sum.to)[at] = static_cast<__half>(value);
  } else if (sum.to_type == DType::bfloat16) {
    static_cast<__nv_bfloat16*>(sum.to)[at] = static_cast<__nv_bfloat16>(value);
  } else {
    static_cast<Acc*>(sum.to)[at] = value;
  }
}

/// The sum of the packets at positions first, first + step, and so on.
template <class T, int V>
__device__ Values<Accumulator<T>, V> add_terms(const T* from, const Walk& walk, std::int64_t first,
                                               std::int64_t step) {
  auto total = Values<Accumulator<T>, V>::filled(0);
  for (std::int64_t j = first; j < walk.count; j += kSumLoads * step) {
    Packet<T, V> packets[kSumLoads];
#pragma unroll
    for (int load = 0; load < kSumLoads; ++load) {
      const std::int64_t at = j + load * step;
      packets[load] = Packet<T, V>::zero();
      if (at < walk.count) {
        packets[load] =
            Packet<T, V>::load(from + (walk.rank > 1 ? walk.offset(at) : at * walk.strides[0]));
      }
    }
#pragma unroll
    for (int load = 0; load < kSumLoads; ++load) {
      const auto values = packets[load].unpack();
#pragma unroll
      for (int v = 0; v < V; ++v) total[v] += values[v];
    }
  }
  return total;
}

template <class T, int V>
__global__ void __launch_bounds__(kSumThreads, 2)
    sum_kernel(const T* from, const __grid_constant__ Sum sum, Accumulator<T> scale) {
  using Totals = Values<Accumulator<T>, V>;
  __shared__ Totals shared[kSumThreads];
  const bool across = sum.keeps_innermost;
  const int thread = threadIdx.x;
  const int kept_lanes = kSumThreads / sum.summed_lanes;
  const int kept_lane = across ? thread % kept_lanes : thread / sum.summed_lanes;
  const int summed_lane = across ? thread / kept_lanes : thread % sum.summed_lanes;
  const std::int64_t i = (std::int64_t{blockIdx.x} * kept_lanes + kept_lane) * (across ? V : 1);
  const bool has_result = i < sum.axes.kept.count;

  Totals total = Totals::filled(0);
  if (has_result) {
    const std::int64_t span = across ? 1 : V;
    total = add_terms<T, V>(from + sum.axes.kept.offset(i), sum.axes.summed,
                            span * (blockIdx.y * sum.summed_lanes + summed_lane),
                            span * gridDim.y * sum.summed_lanes);
  }
  for (int half = sum.summed_lanes / 2; half > 0; half /= 2) {
    if (summed_lane >= half && summed_lane < 2 * half) shared[thread] = total;
    __syncthreads();
    if (summed_lane < half) {
      const Totals other = shared[thread + half * (across ? kept_lanes : 1)];
#pragma unroll
      for (int v = 0; v < V; ++v) total[v] += other[v];
    }
  }
  if (!has_result || summed_lane != 0) return;

  const std::int64_t at = blockIdx.y * sum.axes.kept.count + i;
  if (!across) {
#pragma unroll
    for (int v = 1; v < V; ++v) total[0] += total[v];
    return store_result(sum, at, scale * total[0]);
  }
#pragma unroll
  for (int v = 0; v < V; ++v) total[v] *= scale;
  if (sum.stores_packets) return Packet<T, V>::store(static_cast<T*>(sum.to) + at, total);
#pragma unroll
  for (int v = 0; v < V; ++v) store_result(sum, at + v, total[v]);
}

}  // namespace

void spread(const TensorView& from, const MutableTensorView& to, double scale,
            cudaStream_t stream) {
  if (scale == 0 || to.shape.elements() == 0) return clear(to, stream);
  Walk walk;
  std::int64_t stride = 1;
  for (int axis = 0; axis < to.shape.rank(); ++axis) {
    const std::int64_t size = size_from_end(from.shape, axis);
    walk.add_outer_axis(size_from_end(to.shape, axis), size == 1 ? 0 : stride);
    stride *= size;
  }
  const bool is_wide = walk.rank > 0 && walk.sizes[0] % wide_packet(to.dtype) == 0 &&
                       is_wide_aligned(to.data) &&
                       (walk.strides[0] == 0 || is_wide_aligned(from.data));
  with_packet(to.dtype, is_wide, [&]<class T, class V>(std::type_identity<T>, V) {
    const unsigned blocks = grid_for(walk.count / V::value, kSpreadThreads);
    spread_kernel<T, V::value><<<blocks, kSpreadThreads, 0, stream>>>(
        static_cast<const T*>(from.data), static_cast<T*>(to.data), walk,
        static_cast<Accumulator<T>>(scale));
  });
  check_launch("addmm's broadcast");
}

void launch_sum(const SumAxes& axes, int splits, const TensorView& from,
                const MutableTensorView& to, double scale, cudaStream_t stream) {
  const SumGrid grid(axes, is_wide_aligned(from.data) ? wide_packet(from.dtype) : 1);
  const Sum sum{axes,
                axes.keeps_innermost(),
                grid.summed_lanes,
                to.data,
                to.dtype,
                to.dtype == from.dtype && is_wide_aligned(to.data)};
  const dim3 blocks(static_cast<unsigned>(grid.blocks), splits);
  with_packet(from.dtype, grid.packet > 1, [&]<class T, class V>(std::type_identity<T>, V) {
    sum_kernel<T, V::value><<<blocks, kSumThreads, 0, stream>>>(
        static_cast<const T*>(from.data), sum, static_cast<Accumulator<T>>(scale));
  });
  check_launch("addmm's sum");
}

}  // namespace backcheck::gpu::affine
