// A block's walk over the terms of one row that fall in a range of columns. Its warps take turns at
// the left factor's entries, so each has a fixed share of the terms, in a fixed order.
#pragma once

#include "sparse_matmul/sparse_sparse/row_cutter.cuh"
#include "sparse_matmul/sparse_sparse/team.cuh"

namespace backcheck::gpu::sparse_sparse {

/// A warp's shared memory for the short segments that it packs.
template <class T>
struct PackedSegments {
  T scales[kWarpSize];
  unsigned shifts[kWarpSize];  ///< from a term's number to its entry in the right factor
};

/// A segment is the terms of one entry of the left factor; its columns all differ. The whole warp
/// calls `sink.take(is_active, column, value, starts)`, where `starts` marks the lanes at which a
/// segment starts, or each lane calls `sink.take_alone(is_active, column, value)` within one
/// segment.
template <class T>
class TermWalk {
 public:
  __device__ TermWalk(const Work& work, const Task& task, int long_row, PackedSegments<T>& packed)
      : work_(work), factors_(work.factors), task_(task), long_row_(long_row), packed_(packed) {}

  template <class Sink>
  __device__ void walk(int low, int high, const Sink& sink) const {
    const RowCutter cutter(work_, task_, low, high);
    const unsigned warps = blockDim.x / kWarpSize;
    const unsigned end = task_.end;
    const unsigned share = min((end - task_.begin + warps - 1) / warps, unsigned{kWarpSize});
    const unsigned lane = lane_in_warp();
    unsigned first = task_.begin + threadIdx.x / kWarpSize * share;
    int next_row = __ldg(factors_.left.columns + min(first + lane, end - 1));
    for (; first < end; first += warps * share) {
      const int row = next_row;
      next_row = __ldg(factors_.left.columns + min(first + warps * share + lane, end - 1));
      Segment segment{};
      if (lane < share && first + lane < end) {
        const T scale = value_of(factors_.left, first + lane);
        const EntryRange range = cutter.cut(row);
        segment = {range.begin, range.length, scale};
      }
      const bool is_long = segment.length >= long_row_;
      for (unsigned left = __ballot_sync(kFullWarp, is_long); left != 0; left &= left - 1) {
        walk_long(segment, __ffs(left) - 1, sink);
      }
      if (is_long) segment.length = 0;
      walk_packed(segment, sink);
    }
  }

 private:
  struct Segment {
    int begin;
    int length;
    T scale;
  };

  __device__ static T value_of(const Factor& factor, unsigned entry) {
    if constexpr (kHasValue<T>) {
      return __ldg(static_cast<const T*>(factor.values) + entry);
    } else {
      return {};
    }
  }

  __device__ T term(T scale, unsigned entry) const {
    if constexpr (kHasValue<T>) {
      return scale * value_of(factors_.right, entry);
    } else {
      return {};
    }
  }

  // Lanes past the end load the last term again, so that no branch keeps the loads apart.
  template <class Sink>
  __device__ void walk_long(const Segment& own, int owner, const Sink& sink) const {
    const unsigned begin = __shfl_sync(kFullWarp, own.begin, owner);
    const unsigned end = begin + __shfl_sync(kFullWarp, own.length, owner);
    T scale{};
    if constexpr (kHasValue<T>) scale = __shfl_sync(kFullWarp, own.scale, owner);
    for (unsigned first = begin + lane_in_warp(); first < end; first += kInFlight * kWarpSize) {
      int columns[kInFlight];
      T terms[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const unsigned entry = min(first + k * kWarpSize, end - 1);
        columns[k] = __ldg(factors_.right.columns + entry);
        terms[k] = term(scale, entry);
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        sink.take_alone(first + k * kWarpSize < end, columns[k], terms[k]);
      }
    }
    __syncwarp();
  }

  template <class Sink>
  __device__ void walk_packed(const Segment& own, const Sink& sink) const {
    const unsigned with_terms = __ballot_sync(kFullWarp, own.length > 0);
    if (with_terms == 0) return;
    const int lane = lane_in_warp();
    const Prefix prefix = scan_lanes(own.length);
    const int before = prefix.before;
    const int total = prefix.total;
    if (own.length > 0) {
      const int segment = __popc(with_terms & lanes_below(lane));
      packed_.shifts[segment] = own.begin - before;
      if constexpr (kHasValue<T>) packed_.scales[segment] = own.scale;
    }
    __syncwarp();
    const unsigned own_bit = own.length > 0 ? 1U << before % kWarpSize : 0;
    const int own_first = before & -kWarpSize;
    int earlier = -1;
    const auto take_batches = [&](auto batches, int first) {
      constexpr int kBatches = decltype(batches)::value;
      unsigned starts[kBatches];
      int columns[kBatches];
      T terms[kBatches];
#pragma unroll
      for (int k = 0; k < kBatches; ++k) {
        const int base = first + k * kWarpSize;
        starts[k] = __reduce_or_sync(kFullWarp, own_first == base ? own_bit : 0);
        const int segment = earlier + __popc(starts[k] & lanes_up_to(lane));
        earlier += __popc(starts[k]);
        const unsigned entry = packed_.shifts[segment] + min(base + lane, total - 1);
        columns[k] = __ldg(factors_.right.columns + entry);
        terms[k] = term(packed_.scales[segment], entry);
      }
#pragma unroll
      for (int k = 0; k < kBatches; ++k) {
        const int base = first + k * kWarpSize;
        if (k < 2 || base < total) sink.take(base + lane < total, columns[k], terms[k], starts[k]);
      }
    };
    int first = 0;
    for (; total - first > 2 * kWarpSize; first += kInFlight * kWarpSize) {
      take_batches(std::integral_constant<int, kInFlight>{}, first);
    }
    if (total - first > kWarpSize) {
      take_batches(std::integral_constant<int, 2>{}, first);
    } else if (first < total) {
      take_batches(std::integral_constant<int, 1>{}, first);
    }
    __syncwarp();
  }

  const Work& work_;
  const Factors& factors_;
  const Task& task_;
  int long_row_;
  PackedSegments<T>& packed_;
};

}  // namespace backcheck::gpu::sparse_sparse
