// Rows whose terms come from a few long rows of the right factor.
//
// The columns of one such row all differ, so a whole block adds it into one pool of sums in shared
// memory, and the rows take turns. A pool is several slices wide, and its sums are final. It runs
// against the latency of the loads from the right factor.
#include "sparse_matmul/sparse_sparse/launch.cuh"
#include "sparse_matmul/sparse_sparse/row_cutter.cuh"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"
#include "sparse_matmul/sparse_sparse/team.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 128;
constexpr int kLeastBlocks = 8;

template <class T>
class Pool {
 public:
  __device__ Pool(const Work& work, const Task& task, int width, void* shared)
      : work_(work), task_(task), sums_(static_cast<T*>(shared)) {
    const int used = min(width, task.high - task.low);
    for (int slot = thread(); slot < used; slot += kThreads) sums_[slot] = -T{0};
  }

  /// Every warp holds the same 32 entries of the left factor, one to a lane.
  __device__ void add_terms(int low, int width) const {
    const Factor& left = work_.factors.left;
    const unsigned end = task_.end;
    __syncthreads();
#pragma unroll 1
    for (unsigned first = task_.begin; first < end; first += kWarpSize) {
      const unsigned own = first + lane_in_warp();
      const unsigned entry = min(own, end - 1);
      const T scale = __ldg(static_cast<const T*>(left.values) + entry);
      const EntryRange range =
          RowCutter(work_, task_, low, low + width).cut(__ldg(left.columns + entry));
#pragma unroll 1
      for (unsigned waiting = __ballot_sync(kFullWarp, own < end && range.length > 0); waiting != 0;
           waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const unsigned begin = __shfl_sync(kFullWarp, range.begin, owner);
        add_segment(begin, begin + __shfl_sync(kFullWarp, range.length, owner),
                    __shfl_sync(kFullWarp, scale, owner), low);
        __syncthreads();
      }
    }
  }

  /// Writes the sums that have had a term, and clears them. Returns their number.
  __device__ int write(std::int64_t start, int low, int width) const {
    const int lane = lane_in_warp();
    const int share = ((width - 1) / kThreads + 1) * kWarpSize;
    const int begin = thread() / kWarpSize * share;
    const int end = min(begin + share, width);
    int count = 0;
#pragma unroll 4
    for (int slot = begin + lane; slot < end; slot += kWarpSize) count += has_term(sums_[slot]);
    const Prefix prefix = scan_warps({0, __reduce_add_sync(kFullWarp, count)});
    RowWriter(work_, task_.row).with_putter<T>(start + prefix.before, [&](const auto& put) {
      int before = 0;
#pragma unroll 2
      for (int first = begin; first < end; first += kWarpSize) {
        const int slot = first + lane;
        const T sum = slot < end ? sums_[slot] : -T{0};
        const unsigned entries = __ballot_sync(kFullWarp, has_term(sum));
        if (has_term(sum)) {
          sums_[slot] = -T{0};
          put(before + __popc(entries & lanes_below(lane)), low + slot, sum);
        }
        before += __popc(entries);
      }
    });
    return prefix.total;
  }

 private:
  // Threads past the end load the last term again, so that no branch keeps the loads apart.
  __device__ void add_segment(unsigned begin, unsigned end, T scale, int low) const {
    const Factor& right = work_.factors.right;
#pragma unroll 1
    for (unsigned base = begin; base < end; base += kInFlight * kThreads) {
      const auto entry = [&](int k) { return base + k * kThreads + thread(); };
      Entry<T> found[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const unsigned loaded = min(entry(k), end - 1);
        found[k] = {__ldg(static_cast<const T*>(right.values) + loaded),
                    __ldg(right.columns + loaded)};
      }
      __syncwarp();  // keeps the compiler from waiting for one load before it starts the next
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        found[k].value = without_negative_zero(scale * found[k].value);
        if (entry(k) < end) found[k].value += sums_[found[k].column - low];
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (entry(k) < end) sums_[found[k].column - low] = found[k].value;
      }
    }
  }

  const Work& work_;
  const Task& task_;
  T* sums_;
};

template <class T>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    pool_rows(const __grid_constant__ Work work, int pool_width) {
  extern __shared__ std::uint64_t shared[];
  __shared__ Task task;  // so that nothing which follows from it is kept in registers
  release_next_kernel();
  if (thread() == 0) task = work.tasks[blockIdx.x];
  __syncthreads();
  const Pool<T> pool(work, task, pool_width, shared);
  std::int64_t position = task.start;
  for (int low = task.low, width = 0; low < task.high; low += width) {
    width = min(pool_width, task.high - low);
    pool.add_terms(low, width);
    position += pool.write(position, low, width);
  }
  end_after_previous_kernel();
}

}  // namespace

void write_pooled_rows(const Work& work, DType dtype, LaunchChain& chain) {
  with_value_type(dtype, [&]<class T>(std::type_identity<T>) {
    const int width =
        std::min(sizeof(T) == 4 ? kTuning.pool : kTuning.pool_of_doubles, work.member_cols);
    launch_beside(chain, "pool_rows", pool_rows<T>, {work.count, kThreads, width * sizeof(T)}, work,
                  width);
  });
}

}  // namespace backcheck::gpu::sparse_sparse
