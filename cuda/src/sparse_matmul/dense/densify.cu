// A block builds a stretch of one row in shared memory, so the matrix is written once, in whole
// lines. The kernels run against memory, and a small product against their launches.
#include "common/bits.hpp"
#include "common/packet.cuh"
#include "common/status.hpp"
#include "sparse_matmul/dense/densify.hpp"

namespace backcheck::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kStretchUnits = 1024;
constexpr int kCheckedPackets = 4;  ///< by one thread

__device__ int stored_at(const PlannedRows& rows, int position) {
  return rows.stored_at == nullptr ? position : __ldg(rows.stored_at + position);
}

template <class Bits>
__global__ void __launch_bounds__(kThreads)
    build_rows(const __grid_constant__ PlannedRows rows, const Bits* values, DenseMatrix matrix) {
  constexpr int kPerUnit = kWideBytes / sizeof(Bits);
  __shared__ uint4 stretch[kStretchUnits];
  const auto [row, begin, count] = rows.tasks[blockIdx.x];
  const int first = blockIdx.y * kStretchUnits * kPerUnit;
  const int units = min(kStretchUnits, (matrix.row_stride - first) / kPerUnit);
  for (int i = threadIdx.x; i < units; i += kThreads) stretch[i] = {};
  __syncthreads();
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const auto column = static_cast<unsigned>(__ldg(rows.neighbors + begin + i) - first);
    const Bits value = values[stored_at(rows, begin + i)];
    if (column < static_cast<unsigned>(units * kPerUnit)) {
      reinterpret_cast<Bits*>(stretch)[column] = value;
    }
  }
  __syncthreads();
  auto* to = reinterpret_cast<uint4*>(static_cast<Bits*>(matrix.data) +
                                      std::int64_t{row} * matrix.row_stride + first);
  for (int i = threadIdx.x; i < units; i += kThreads) to[i] = stretch[i];
}

template <class T>
__device__ void pick_dots(const PlannedRows& rows, const DenseMatrix& matrix, T* dots) {
  const auto [row, begin, count] = rows.tasks[blockIdx.x];
  const T* from = row_at(static_cast<const T*>(matrix.data), row, matrix.row_stride);
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kThreads) {
    dots[stored_at(rows, begin + i)] = __ldg(from + __ldg(rows.neighbors + begin + i));
  }
}

/// A packet that is not finite is summed again, over its row's entries alone. A warp has a task.
template <class T>
__device__ void mend_sums(const Product& product, const PlannedRows& rows, std::int64_t warp) {
  constexpr int V = kWideBytes / sizeof(T);
  constexpr int kStride = kWarpSize * V;
  using Row = Packet<T, V>;
  const std::int64_t tile = warp / rows.row_count * kCheckedPackets * kStride;
  if (tile >= product.width) return;
  const int first = static_cast<int>(tile) + threadIdx.x % kWarpSize * V;
  const auto [row, begin, count] = rows.tasks[warp % rows.row_count];
  T* const sums = row_at(static_cast<T*>(product.sums) + first, row, product.width);
  unsigned broken = 0;
#pragma unroll
  for (int p = 0; p < kCheckedPackets; ++p) {
    const bool exists = first + p * kStride < product.width;
    const auto found = (exists ? Row::load_written(sums + p * kStride) : Row::zero()).unpack();
#pragma unroll
    for (int v = 0; v < V; ++v) broken |= isfinite(found[v]) ? 0 : 1U << p;
  }
  for (; broken != 0; broken &= broken - 1) {
    const int offset = (__ffs(broken) - 1) * kStride;
    const T* const gathered = static_cast<const T*>(product.gathered) + first + offset;
    auto totals = Row::Unpacked::filled(0);
#pragma unroll 4
    for (int i = begin; i < begin + count; ++i) {
      add_scaled(totals, widen(static_cast<const T*>(product.weights)[stored_at(rows, i)]),
                 Row::load(row_at(gathered, __ldg(rows.neighbors + i), product.width)).unpack());
    }
    Row::store(sums + offset, totals);
  }
}

/// The first blocks pick, and the others mend.
template <class T>
__global__ void __launch_bounds__(kThreads)
    pick_and_mend(const __grid_constant__ Product product,
                  const __grid_constant__ PlannedRows walked,
                  const __grid_constant__ PlannedRows by_row, DenseMatrix matrix,
                  unsigned picking) {
  if (blockIdx.x < picking) return pick_dots(by_row, matrix, static_cast<T*>(product.dots));
  mend_sums<T>(product, walked, (thread_in_grid() - std::int64_t{picking} * kThreads) / kWarpSize);
}

__global__ void mark_places(SortedEdges entries, int cols, unsigned* seen, int* found) {
  for (auto i = thread_in_grid(); i < entries.edge_count; i += threads_in_grid()) {
    const std::int64_t place = std::int64_t{entries.rows[i]} * cols + entries.links[i].neighbor;
    const unsigned bit = 1U << place % 32;
    if ((atomicOr(seen + place / 32, bit) & bit) != 0) atomicOr(found, 1);
  }
}

}  // namespace

void densify(const PlannedRows& by_row, const void* values, const DenseMatrix& matrix,
             cudaStream_t stream) {
  const auto stretches = static_cast<unsigned>(
      ceil_div(matrix.row_stride * static_cast<std::int64_t>(size_of(matrix.dtype)),
               kStretchUnits * kWideBytes));
  with_bits_of(matrix.dtype, [&]<class Bits>(Bits) {
    build_rows<<<dim3(matrix.rows, stretches), kThreads, 0, stream>>>(
        by_row, static_cast<const Bits*>(values), matrix);
  });
  check_launch("build_rows");
}

void finish_densified(const Product& product, const PlannedRows& walked, const PlannedRows& by_row,
                      const DenseMatrix& matrix, cudaStream_t stream) {
  const std::int64_t tiles =
      ceil_div(product.width * static_cast<std::int64_t>(size_of(product.dtype)),
               kCheckedPackets * kWarpSize * kWideBytes);
  const unsigned picking = product.has_dots ? matrix.rows : 0;
  const std::int64_t mending =
      product.has_sums ? ceil_div(tiles * walked.row_count, kThreads / kWarpSize) : 0;
  const int blocks = narrow_count("thread blocks for these rows", picking + mending);
  with_float_type(product.dtype, [&]<class T>(std::type_identity<T>) {
    pick_and_mend<T><<<blocks, kThreads, 0, stream>>>(product, walked, by_row, matrix, picking);
  });
  check_launch("pick_and_mend");
}

void find_repeats(const SortedEdges& by_row, int cols, unsigned* seen, int* found,
                  cudaStream_t stream) {
  fill_bytes(seen, 0, ceil_div(std::int64_t{by_row.row_count} * cols, 32) * sizeof(unsigned),
             stream);
  mark_places<<<grid_for(by_row.edge_count, kThreads), kThreads, 0, stream>>>(by_row, cols, seen,
                                                                              found);
  check_launch("mark_places");
}

}  // namespace backcheck::gpu
