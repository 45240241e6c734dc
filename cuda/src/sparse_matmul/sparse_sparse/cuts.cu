#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"
#include "segments/row_search.cuh"
#include "sparse_matmul/sparse_sparse/cuts.hpp"
#include "sparse_matmul/sparse_sparse/tuning.hpp"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 256;

__host__ __device__ std::int64_t count_of(const Cuts& cuts) {
  return (cuts.cells + std::int64_t{1}) * cuts.rows;
}

__global__ void find_cuts(Compressed right, int member_cols, Cuts cuts) {
  for (auto k = thread_in_grid(); k < count_of(cuts); k += threads_in_grid()) {
    const std::int64_t row = k % cuts.rows;
    const int low = right.offsets[row];
    const int high = right.offsets[row + 1];
    const int base = low < high ? right.columns[low] / member_cols * member_cols : 0;
    const std::int64_t column = base + (k / cuts.rows << cuts.width_log2);
    cuts.positions[k] = first_at_least(right.columns, low, high, column);
  }
}

}  // namespace

Cuts Cuts::carve(Carver& memory, const Compressed& left, const Compressed& right, int member_cols) {
  Cuts cuts{nullptr, right.row_count, static_cast<int>(ceil_div(member_cols, kTuning.slice)),
            ceil_log2(kTuning.slice)};
  const std::int64_t entries = std::int64_t{left.stored_count} + right.stored_count;
  if (cuts.cells > 1 && count_of(cuts) <= entries * kTuning.most_cuts_per_entry) {
    cuts.positions = memory.take<int>(count_of(cuts));
  }
  return cuts;
}

void Cuts::find(const Compressed& right, int member_cols, cudaStream_t stream) const {
  if (positions == nullptr) return;
  find_cuts<<<grid_for(count_of(*this), kThreads), kThreads, 0, stream>>>(right, member_cols,
                                                                          *this);
  check_launch("find_cuts");
}

}  // namespace backcheck::gpu::sparse_sparse
