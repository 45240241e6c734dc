#include "common/numeric.cuh"
#include "common/status.hpp"
#include "sparse_matmul/sparse_sparse/row_writer.cuh"

namespace backcheck::gpu::sparse_sparse {
namespace {

constexpr int kThreads = 256;

__global__ void write_offsets(const std::int64_t* row_starts, int rows, void* offsets,
                              bool is_wide) {
  for (auto row = thread_in_grid(); row <= rows; row += threads_in_grid()) {
    put_index(offsets, is_wide, row, row_starts[row]);
  }
}

Work work_of(const TaskList& list, const Launch& launch, const Factors& factors) {
  return {
      list.tasks + launch.first, launch.count, list.member_cols, factors, list.cuts, launch.places};
}

}  // namespace

ResultArrays ResultArrays::of(const Shape& shape, const SparseResult& result) {
  const MutableTensorView& indices = *result.indices;
  ResultArrays arrays{.values = result.values.data,
                      .columns = indices.data,
                      .has_wide_indices = indices.dtype == DType::int64,
                      .member_rows = static_cast<int>(shape[shape.rank() - 2])};
  if (result.row_offsets) return arrays;
  const auto axis = [&](int number) -> void* {
    return static_cast<std::byte*>(indices.data) +
           number * indices.shape[1] * size_of(indices.dtype);
  };
  arrays.columns = axis(shape.rank() - 1);
  arrays.rows = axis(shape.rank() - 2);
  if (shape.rank() == 3) arrays.members = axis(0);
  return arrays;
}

void count_entries(const TaskList& list, const Factors& factors, std::int64_t* counts,
                   cudaStream_t stream) {
  LaunchChain chain{stream};
  for (const Launch& launch : list.launches) {
    Work work = work_of(list, launch, factors);
    work.counts = counts;
    (launch.bin < kFirstRankedBin ? count_sorted_rows : count_windowed_rows)(launch.bin, work,
                                                                             chain);
  }
  for (const Launch& launch : list.launches) {
    if (launch.places != nullptr)
      complete_places(launch.bin, work_of(list, launch, factors), stream);
  }
}

void launch_full_product(const TaskList& list, const Factors& factors, const Shape& shape,
                         const SparseResult& result, cudaStream_t stream) {
  const ResultArrays arrays = ResultArrays::of(shape, result);
  if (result.row_offsets) {
    write_offsets<<<grid_for(list.rows, kThreads), kThreads, 0, stream>>>(
        list.row_starts, list.rows, result.row_offsets->data, arrays.has_wide_indices);
    check_launch("write_offsets");
  }
  LaunchChain chain{stream};
  const DType dtype = result.values.dtype;
  for (const Launch& launch : list.launches) {
    Work work = work_of(list, launch, factors);
    work.result = arrays;
    if (launch.places != nullptr) {
      write_placed_rows(launch.bin, work, list.row_starts, dtype, chain);
    } else if (launch.bin < kFirstRankedBin) {
      write_sorted_rows(launch.bin, work, dtype, chain);
    } else if (launch.bin == kPooledBin) {
      write_pooled_rows(work, dtype, chain);
    } else {
      write_windowed_rows(launch.bin, work, dtype, chain);
    }
  }
}

}  // namespace backcheck::gpu::sparse_sparse
