// Row i of the result = the sum over k of left(i, k) * row k of right, for rows with many terms.
//
// A block forms a row, or a part of one, a slice at a time. Each warp adds its share of the terms
// into sums of its own in shared memory, and the warps' sums are then added in order, so there are
// no atomics on values. Direct rows have a sum for every column of their span. Ranked rows first
// mark their columns in a bitmap, and have a sum for every marked one. It runs against the latency
// of the loads from the right factor, and of the searches that cut its rows to a slice.
#include "sparse_matmul/sparse_sparse/launch.cuh"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"
#include "sparse_matmul/sparse_sparse/team.cuh"
#include "sparse_matmul/sparse_sparse/term_walk.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kMostThreads = 512;

struct Layout {
  int slice;
  int words;  ///< of the bitmap; a power of two
  int long_row;
  int match_rows;
};

/// 32 columns of the bitmap, and the number of marked ones before them.
struct alignas(8) Word {
  unsigned bits;
  int before;
};

template <class Mark>
struct Marker {
  Mark mark;

  __device__ void take_alone(bool is_active, int column, NoValue) const {
    if (is_active) mark(column);
  }
  __device__ void take(bool is_active, int column, NoValue, unsigned) const {
    if (is_active) mark(column);
  }
};

template <class T, class SlotOf>
struct Adder {
  T* sums;
  int match_rows;
  SlotOf slot_of;

  __device__ void take_alone(bool is_active, int column, T term) const {
    const int slot = slot_of(column);
    const T addend = without_negative_zero(term);
    if (is_active) sums[slot] += addend;
  }

  /// Terms of different segments may share a column, so they take turns, in the lanes' order.
  __device__ void take(bool is_active, int column, T term, unsigned starts) const {
    const int lane = lane_in_warp();
    const int slot = slot_of(column);
    const T addend = without_negative_zero(term);
    int turn = __popc(starts & lanes_up_to(lane) & ~1U);
    int last_turn = __popc(starts & ~1U);
    if (last_turn >= match_rows) {
      turn = __popc(__match_any_sync(kFullWarp, slot) & lanes_below(lane));
      last_turn = __reduce_max_sync(kFullWarp, is_active ? turn : 0);
    }
    if (!is_active) turn = -1;
#pragma unroll 1
    for (int now = 0; now <= last_turn; ++now) {
      if (turn == now) sums[slot] += addend;
      __syncwarp();
    }
  }
};

template <class T>
class RowFormer {
 public:
  __host__ __device__ static std::size_t warp_bytes(int slice) {
    return slice * sizeof(T) + sizeof(PackedSegments<T>);
  }

  __device__ RowFormer(const Work& work, const Task& task, const Layout& layout, char* shared)
      : work_(work),
        task_(task),
        layout_(layout),
        writer_(work, task.row),
        position_(task.start),
        sums_(reinterpret_cast<T*>(shared)),
        packed_(reinterpret_cast<PackedSegments<T>*>(sums_ + warps() * layout.slice)[warp()]),
        words_(reinterpret_cast<Word*>(shared + warps() * warp_bytes(layout.slice))) {
    const int used = min(layout.slice, task.high - task.low);
    for (int k = lane_in_warp(); k < used; k += kWarpSize) own_sums()[k] = -T{0};
  }

  __device__ void form_direct() {
    for (int low = task_.low, width = 0; low < task_.high; low += width) {
      width = min(layout_.slice, task_.high - low);
      add_terms(low, low + width, [low](int column) { return column - low; });
      for (int first = 0; first < width; first += threads()) {
        const int slot = first + thread();
        const T sum = slot < width ? collect(slot) : -T{0};
        const bool is_entry = has_term(sum);
        const unsigned entries = __ballot_sync(kFullWarp, is_entry);
        const Prefix prefix =
            scan_warps({__popc(entries & lanes_below(lane_in_warp())), __popc(entries)});
        if (is_entry) {
          writer_.put_column(position_ + prefix.before, low + slot);
          writer_.put_value(position_ + prefix.before, sum);
        }
        position_ += prefix.total;
      }
    }
  }

  __device__ void form_ranked() {
    for (int low = task_.low, width = 0; low < task_.high; low += width) {
      width = min(layout_.words * kWarpSize, task_.high - low);
      const int words = (width - 1) / kWarpSize + 1;
      const int entries = rank_columns(low, width, words);
      for (int first = 0; first < words && words_[first].before < entries;) {
        const int end = end_of_slice(first, words);
        add_slice(low, first, end, min(end * kWarpSize, width));
        first = end;
      }
      position_ += entries;
      __syncthreads();
    }
  }

 private:
  __device__ static int threads() { return static_cast<int>(blockDim.x); }
  __device__ static int warp() { return static_cast<int>(threadIdx.x / kWarpSize); }
  __device__ static int warps() { return static_cast<int>(blockDim.x / kWarpSize); }
  __device__ T* own_sums() const { return sums_ + warp() * layout_.slice; }

  template <class SlotOf>
  __device__ void add_terms(int low, int high, SlotOf slot_of) const {
    __syncthreads();
    TermWalk<T>(work_, task_, layout_.long_row, packed_)
        .walk(low, high, Adder<T, SlotOf>{own_sums(), layout_.match_rows, slot_of});
    __syncthreads();
  }

  /// Adds up the warps' sums, and clears them.
  __device__ T collect(int slot) const {
    T sum = -T{0};
    for (int other = 0; other < warps(); ++other) {
      sum += sums_[other * layout_.slice + slot];
      sums_[other * layout_.slice + slot] = -T{0};
    }
    return sum;
  }

  /// Fills the bitmap, writes its columns to the result, and returns their number.
  __device__ int rank_columns(int low, int width, int words) const {
    for (int word = thread(); word < words; word += threads()) words_[word] = {};
    __syncthreads();
    const auto mark = [bitmap = words_, low](int column) {
      const unsigned offset = column - low;
      atomicOr(&bitmap[offset / kWarpSize].bits, 1U << offset % kWarpSize);
    };
    TermWalk<NoValue>(work_, task_, layout_.long_row,
                      reinterpret_cast<PackedSegments<NoValue>&>(packed_))
        .walk(low, low + width, Marker<decltype(mark)>{mark});
    __syncthreads();

    const int share = (words - 1) / threads() + 1 | 1;  // odd, to spread over the banks
    const int first = min(thread() * share, words);
    const int end = min(first + share, words);
    int count = 0;
    for (int word = first; word < end; ++word) count += __popc(words_[word].bits);
    const Prefix prefix = scan_warps(scan_lanes(count));
    for (int word = first, before = prefix.before; word < end; ++word) {
      words_[word].before = before;
      before += __popc(words_[word].bits);
    }
    if (thread() == 0) words_[words].before = prefix.total;
    __syncthreads();

    for (int word = thread(); word < words; word += threads()) {
      for (Word left = words_[word]; left.bits != 0; left.bits &= left.bits - 1) {
        writer_.put_column(position_ + left.before++,
                           low + word * kWarpSize + __ffs(left.bits) - 1);
      }
    }
    return prefix.total;
  }

  /// The end of the longest run of words from `first` whose columns fit in a slice.
  __device__ int end_of_slice(int first, int words) const {
    const int most = words_[first].before + layout_.slice;
    if (words_[words].before <= most) return words;
    int end = first;
    for (int left = words - first; left > 1; left -= left / 2) {
      if (words_[end + left / 2].before <= most) end += left / 2;
    }
    // Ending on a known cut spares a search in every row of the right factor.
    const int on_cut = end & -(layout_.slice / kWarpSize);
    const bool is_near = on_cut > first && words_[on_cut].before > most - layout_.slice / 2;
    return work_.cuts.positions != nullptr && is_near ? on_cut : end;
  }

  __device__ void add_slice(int low, int first, int end, int end_offset) const {
    const int first_rank = words_[first].before;
    add_terms(
        low + first * kWarpSize, low + end_offset, [bitmap = words_, low, first_rank](int column) {
          const unsigned offset = column - low;
          const Word word = bitmap[offset / kWarpSize];
          return word.before - first_rank + __popc(word.bits & lanes_below(offset % kWarpSize));
        });
    const int count = words_[end].before - first_rank;
    for (int slot = thread(); slot < count; slot += threads()) {
      writer_.put_value(position_ + first_rank + slot, collect(slot));
    }
  }

  const Work& work_;
  const Task& task_;
  Layout layout_;
  RowWriter writer_;
  std::int64_t position_;
  T* sums_;
  PackedSegments<T>& packed_;
  Word* words_;
};

template <class T, bool kIsDirect>
__global__ void __launch_bounds__(kMostThreads, 2)
    form_rows(const __grid_constant__ Work work, Layout layout) {
  extern __shared__ std::uint64_t shared[];
  release_next_kernel();
  const Task task = work.tasks[blockIdx.x];
  RowFormer<T> former(work, task, layout, reinterpret_cast<char*>(shared));
  if constexpr (kIsDirect) {
    former.form_direct();
  } else {
    former.form_ranked();
  }
  end_after_previous_kernel();
}

/// Counting needs no order, so neighbouring columns go to different words and do not collide.
__global__ void __launch_bounds__(kMostThreads)
    count_rows(const __grid_constant__ Work work, Layout layout) {
  extern __shared__ std::uint64_t shared[];
  release_next_kernel();
  auto* const bitmap = reinterpret_cast<unsigned*>(shared);
  auto* const packed = reinterpret_cast<PackedSegments<NoValue>*>(bitmap + layout.words);
  const Task task = work.tasks[blockIdx.x];
  const TermWalk<NoValue> terms(work, task, layout.long_row, packed[threadIdx.x / kWarpSize]);
  int count = 0;
  for (int low = task.low, width = 0; low < task.high; low += width) {
    width = min(layout.words * kWarpSize, task.high - low);
    const int words_log2 = 32 - __clz(max((width - 1) / kWarpSize, kWarpSize - 1));
    const unsigned words = 1U << words_log2;
    for (unsigned word = threadIdx.x; word < words; word += blockDim.x) bitmap[word] = 0;
    __syncthreads();
    const auto mark = [=](int column) {
      const unsigned offset = column - low;
      atomicOr(&bitmap[offset & (words - 1)], 1U << (offset >> words_log2));
    };
    terms.walk(low, low + width, Marker<decltype(mark)>{mark});
    __syncthreads();
    for (unsigned word = threadIdx.x; word < words; word += blockDim.x) {
      count += __popc(bitmap[word]);
    }
  }
  const int total = scan_warps({0, __reduce_add_sync(kFullWarp, count)}).total;
  if (threadIdx.x == 0) work.counts[task.start] = total;
  end_after_previous_kernel();
}

/// With a bitmap of up to `most_words`, but no wider than the matrix.
Layout layout_for(const Work& work, int most_words) {
  const int words = 1 << ceil_log2(ceil_div(work.member_cols, kWarpSize));
  return {kTuning.slice, std::clamp(words, kWarpSize, most_words), kTuning.long_row,
          kTuning.match_rows};
}

}  // namespace

void count_windowed_rows(int bin, const Work& work, LaunchChain& chain) {
  const int warps = warps_of(bin);
  const Layout layout = layout_for(work, warps * kTuning.words_per_warp);
  const std::size_t bytes =
      layout.words * sizeof(unsigned) + warps * sizeof(PackedSegments<NoValue>);
  launch_beside(chain, "count_rows", count_rows, {work.count, warps * kWarpSize, bytes}, work,
                layout);
}

void write_windowed_rows(int bin, const Work& work, DType dtype, LaunchChain& chain) {
  with_value_type(dtype, [&]<class T>(std::type_identity<T>) {
    const bool is_direct = bin >= kFirstDirectBin;
    const int warps = warps_of(bin);
    Layout layout = layout_for(work, warps * kTuning.words_per_warp);
    // Wide slices of doubles would leave room for too few warps.
    if (bin == kWideBin && sizeof(T) == 4) layout.slice = kTuning.wide_slice;
    const auto bytes = [&] {
      return warps * RowFormer<T>::warp_bytes(layout.slice) +
             (is_direct ? 0 : (layout.words + 1) * sizeof(Word));
    };
    while (layout.words > kWarpSize && bytes() > most_shared_bytes()) layout.words /= 2;
    const auto kernel = is_direct ? form_rows<T, true> : form_rows<T, false>;
    launch_beside(chain, "form_rows", kernel, {work.count, warps * kWarpSize, bytes()}, work,
                  layout);
  });
}

}  // namespace backcheck::gpu::sparse_sparse
