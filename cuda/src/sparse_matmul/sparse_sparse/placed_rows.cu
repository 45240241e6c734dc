// Rows with few terms, where the plan has kept what sorting them found: each term's place.
//
// A block puts each term in its slot in shared memory. The first term of each column goes to that
// entry's rank, and the repeats follow in sorted order. It runs against the latency of the loads
// from the right factor, or against the memory's bandwidth where that factor's rows are long.
#include "common/async_copy.cuh"
#include "sparse_matmul/sparse_sparse/launch.cuh"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"
#include "sparse_matmul/sparse_sparse/team.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 96;
/// The terms that a thread loads at once.
constexpr int kSteps = 3;

/// More warps gain more than more registers do. Smaller cards hold fewer threads.
template <class T>
constexpr int least_blocks() {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900
  return sizeof(T) == 4 ? 21 : 16;
#else
  return 1;
#endif
}

/// The terms of 32 entries of the left factor, one to a lane. Each warp has all of them.
struct Segments {
  int before;  ///< the terms of the lower lanes
  int total;
  unsigned shift;  ///< from a term's number to its entry in the right factor
};

/// Calls `body(segments, scale)` for each 32 entries of the task, and loads ahead of it.
template <class T, class Body>
__device__ void for_segments(const Factors& factors, const Task& task, const Body& body) {
  const unsigned end = task.end;
  const auto entry = [&](unsigned first) { return min(first + lane_in_warp(), end - 1); };
  const auto row_at = [&](unsigned first) { return __ldcs(factors.left.columns + entry(first)); };
  const auto range_of = [&](int row) {
    return int2{__ldg(factors.right.offsets + row), __ldg(factors.right.offsets + row + 1)};
  };
  int next_row = row_at(task.begin + unsigned{kWarpSize});
  int2 next_range = range_of(row_at(task.begin));
#pragma unroll 1
  for (unsigned first = task.begin; first < end; first += kWarpSize) {
    const int2 range = next_range;
    if (first + kWarpSize < end) {
      next_range = range_of(next_row);
      next_row = row_at(first + 2 * kWarpSize);
    }
    T scale{};
    if constexpr (kHasValue<T>) {
      scale = __ldcs(static_cast<const T*>(factors.left.values) + entry(first));
    }
    const Prefix prefix = scan_lanes(first + lane_in_warp() < end ? range.y - range.x : 0);
    body(Segments{prefix.before, prefix.total, static_cast<unsigned>(range.x - prefix.before)},
         scale);
  }
}

template <class T>
class RowPlacer {
 public:
  static std::size_t shared_bytes(int capacity) {
    return capacity * (sizeof(Entry<T>) + sizeof(Place));
  }

  /// Starts to fetch the row's places.
  __device__ RowPlacer(const Place* places, int capacity, void* shared)
      : slots_(static_cast<Entry<T>*>(shared)),
        places_(reinterpret_cast<Place*>(slots_ + capacity)) {
    constexpr int kPacket = kWideBytes / sizeof(Place);
#pragma unroll 1
    for (int k = thread() * kPacket; k < capacity; k += kThreads * kPacket) {
      copy_once_async(places_ + k, places + k);
    }
    commit_copies();
  }

  /// Returns the number of terms.
  __device__ int place_terms(const Factors& factors, const Task& task) const {
    int terms = 0;
    for_segments<T>(factors, task, [&](const Segments& segments, T scale) {
      if (terms == 0) {
        wait_for_copies<0>();
        __syncthreads();
      }
      const Place* places = places_ + terms;
      int done = 0;
#pragma unroll 1
      for (; segments.total - done > kThreads; done += kSteps * kThreads) {
        place_some<kSteps>(factors.right, segments, scale, places, done);
      }
      if (done < segments.total) place_some<1>(factors.right, segments, scale, places, done);
      terms += segments.total;
    });
    __syncthreads();
    return terms;
  }

  /// Sums are grouped as by a sorter with `items` terms in a lane, so that the bits are the same.
  __device__ void add_repeats(int entries, int terms, int items) const {
    if (entries == terms) return;
    const int runs = find_runs(entries, terms);
#pragma unroll 1
    for (int run = thread(); run < runs; run += kThreads) {
      int slot = places_[run];
      const int column = slots_[slot].column;
      const int rank = rank_of(column, entries);
      const int slot_to_sorted = rank + 1 - entries;
      T sum = -T{0};
      T part = slots_[rank].value;
#pragma unroll 1
      for (; slot < terms && slots_[slot].column == column; ++slot) {
        if (((slot + slot_to_sorted) & (items - 1)) == 0) {
          sum += part;
          part = 0;
        }
        part += slots_[slot].value;
      }
      slots_[rank].value = sum + part;
    }
    __syncthreads();
  }

  __device__ Entry<T> entry(int rank) const { return slots_[rank]; }

 private:
  // Threads past the end load the last term again, so that no branch keeps the loads apart.
  template <int kCount>
  __device__ void place_some(const Factor& right, const Segments& segments, T scale,
                             const Place* places, int first) const {
    const auto term = [&](int step) { return first + step * kThreads + thread(); };
    unsigned own[kCount];
    Entry<T> found[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const int loaded = min(term(k), segments.total - 1);
      own[k] = places[loaded];
      const unsigned entry = __shfl_sync(kFullWarp, segments.shift, own[k] >> kSlotBits) + loaded;
      found[k] = {__ldg(static_cast<const T*>(right.values) + entry), __ldg(right.columns + entry)};
    }
    __syncwarp();  // keeps the compiler from waiting for one load before it starts the next
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      found[k].value = __shfl_sync(kFullWarp, scale, own[k] >> kSlotBits) * found[k].value;
      if (term(k) < segments.total) slots_[own[k] % (1U << kSlotBits)] = found[k];
    }
  }

  /// Lists the slot at which each column's repeats start, in any order. Returns the list's length.
  __device__ int find_runs(int entries, int terms) const {
    __shared__ int runs;
    if (thread() == 0) runs = 0;
    __syncthreads();
#pragma unroll 1
    for (int slot = entries + thread(); slot < terms; slot += kThreads) {
      if (slot == entries || slots_[slot].column != slots_[slot - 1].column) {
        places_[atomicAdd(&runs, 1)] = slot;
      }
    }
    __syncthreads();
    return runs;
  }

  __device__ int rank_of(int column, int entries) const {
    int rank = 0;
    for (int left = entries; left > 1; left -= left / 2) {
      if (slots_[rank + left / 2].column <= column) rank += left / 2;
    }
    return rank;
  }

  Entry<T>* slots_;
  Place* places_;  ///< and once those are used, the list of `find_runs`
};

template <class T>
__global__ void __launch_bounds__(kThreads, least_blocks<T>())
    place_rows(const __grid_constant__ Work work, const std::int64_t* row_starts, int capacity,
               int items) {
  extern __shared__ uint4 packets[];
  release_next_kernel();
  const Task task = work.tasks[blockIdx.x];
  const RowPlacer<T> placer(work.places + std::int64_t{blockIdx.x} * capacity, capacity, packets);
  const std::int64_t row_end = __ldg(row_starts + task.row + 1);
  const int terms = placer.place_terms(work.factors, task);
  const auto entries = static_cast<int>(row_end - task.start);
  placer.add_repeats(entries, terms, items);
  RowWriter(work, task.row).put_entries<kThreads>(task.start, entries, [&](int rank) {
    return placer.entry(rank);
  });
  end_after_previous_kernel();
}

__global__ void __launch_bounds__(kThreads)
    add_owners(const __grid_constant__ Work work, int capacity) {
  Place* const places = work.places + std::int64_t{blockIdx.x} * capacity;
  const Task task = work.tasks[blockIdx.x];
  int terms = 0;
  for_segments<NoValue>(work.factors, task, [&](const Segments& segments, NoValue) {
    for (int done = 0; done < segments.total; done += kThreads) {
      const int term = done + thread();
      int owner = 0;
      for (int step = kWarpSize / 2; step > 0; step /= 2) {
        if (__shfl_sync(kFullWarp, segments.before, owner + step) <= term) owner += step;
      }
      if (term < segments.total) places[terms + term] |= owner << kSlotBits;
    }
    terms += segments.total;
  });
  for (int unused = terms + thread(); unused < capacity; unused += kThreads) places[unused] = 0;
}

}  // namespace

void complete_places(int bin, const Work& work, cudaStream_t stream) {
  add_owners<<<work.count, kThreads, 0, stream>>>(work, kSortShapes.at(bin).capacity());
  check_launch("add_owners");
}

void write_placed_rows(int bin, const Work& work, const std::int64_t* row_starts, DType dtype,
                       LaunchChain& chain) {
  const SortShape& shape = kSortShapes.at(bin);
  with_value_type(dtype, [&]<class T>(std::type_identity<T>) {
    const Grid grid{work.count, kThreads, RowPlacer<T>::shared_bytes(shape.capacity())};
    launch_beside(chain, "place_rows", place_rows<T>, grid, work, row_starts, shape.capacity(),
                  shape.items);
  });
}

}  // namespace backcheck::gpu::sparse_sparse
