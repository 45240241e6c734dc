// The rows of reduce_rows.cuh, with a slot for each column.
#include "common/packet.cuh"
#include "segments/finish_rows.cuh"
#include "segments/row_output.hpp"

namespace backcheck::gpu {
namespace {

template <class T>
struct ColumnSlots {
  using State = Accumulator<T>;
  static constexpr int kMinBlocksToFold = tuning::kMinBlocksToFold;

  RowOutput output;
  int count;
  int units;  ///< of 16 bytes if there are fewer than columns

  __device__ void join(State& state, State later) const {
    const ReduceOp op = output.reduce_op;
    const bool adds = op == ReduceOp::sum || op == ReduceOp::mean;
    state = adds ? state + later : extreme_of(state, later, op == ReduceOp::min);
  }
  __device__ void write(int row, int column, State state, int edges) const {
    if (output.reduce_op == ReduceOp::mean) state = divide_by_count(state, edges);
    row_at(static_cast<T*>(output.data), row, count)[column] = static_cast<T>(state);
  }
  __device__ void clear(int row, int unit) const {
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
    finish_rows(Finish<ColumnSlots<T>>{{output, width, units}, edges, tiling, output.carries},
                chain);
  });
}

}  // namespace backcheck::gpu
