// The rows of reduce_rows.cuh, with a slot for each column.
#include "segments/finish_rows.cuh"
#include "segments/row_reductions.cuh"

namespace backcheck::gpu {
namespace {

template <class Reduction>
struct ColumnSlots {
  using T = typename Reduction::Storage;
  using State = typename Reduction::Total;
  static constexpr int kMinBlocksToFold = tuning::kMinBlocksToFold;

  RowOutput output;
  int count;
  int units;  ///< of 16 bytes if there are fewer than columns

  __device__ void join(State& state, State later) const {
    state = Reduction::join(output, state, later);
  }
  __device__ void write(int row, int column, State state, int edges) const {
    Reduction::store(output, row, column, count, Values<State, 1>{state}, [&] { return edges; });
  }
  __device__ void clear(int row, int unit) const {
    if constexpr (std::is_same_v<Reduction, RowWinners<T>>) {
      unsigned* const winners = row_at(output.winners, row, count);
      for (int column = unit; column < count; column += units) {
        winners[column] = State::nobody(output.ties);
      }
      if (output.data == nullptr) return;
    }
    T* const first = row_at(static_cast<T*>(output.data), row, count);
    if (units < count) {
      reinterpret_cast<uint4*>(first)[unit] = {};
    } else {
      first[unit] = T{};
    }
  }
  __device__ void note(int row, int edges) const {
    if (output.counts != nullptr) output.counts[row] = edges;
  }
};

}  // namespace

void finish_rows(const SortedEdges& edges, const Tiling& tiling, const RowOutput& output,
                 cudaStream_t stream) {
  with_storage_type(output.dtype, [&]<class T>(std::type_identity<T>) {
    const int width = tiling.width();
    const int units = tiling.packet * sizeof(T) == kWideBytes ? width / tiling.packet : width;
    LaunchChain chain{stream};
    with_row_reduction<T>(output, [&]<class Reduction>(std::type_identity<Reduction>) {
      using Slots = ColumnSlots<Reduction>;
      finish_rows(Finish<Slots>{{output, width, units}, edges, tiling, output.carries}, chain);
    });
  });
}

}  // namespace backcheck::gpu
