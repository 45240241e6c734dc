// partials[chunk, n] = the sum of out_grad[row, n] over a chunk of rows. A block takes 512 bytes of
// each row, and its warps take turns at the rows. It runs against the bandwidth of whichever
// multiprocessors it gets. Beside Hopper's fastest products, cuBLASLt's own epilogue for these sums
// costs as much as a pass, and the general reduction on a side stream 10% more than this.
#include "addmm/column_sums.hpp"
#include "addmm/tall.hpp"
#include "addmm/tuning.hpp"
#include "common/packet.cuh"
#include "common/sizes.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {
namespace {

constexpr int kWarps = 8;
constexpr int kLoads = 8;
constexpr int kPacket = 8;
constexpr int kColumns = kWarpSize * kPacket;
static_assert(kColumns == kWarps * kWarpSize, "a thread writes a column");

template <class T>
__global__ void __launch_bounds__(kColumns, 4)
    column_sums_kernel(const T* from, std::int64_t rows, int width, std::int64_t rows_per_block,
                       float* partials) {
  __shared__ Values<float, kPacket> shared[kWarps][kWarpSize];
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int first_column = blockIdx.x * kColumns;
  const std::int64_t first_row = blockIdx.y * rows_per_block;
  const std::int64_t own_rows =
      rows - first_row < rows_per_block ? rows - first_row : rows_per_block;
  const bool has_columns = first_column + lane * kPacket < width;
  from += (first_row + warp) * width + first_column + lane * kPacket;

  auto total = Values<float, kPacket>::filled(0);
#pragma unroll 1
  for (int left = has_columns ? own_rows - warp : 0; left > 0; left -= kLoads * kWarps) {
    Packet<T, kPacket> packets[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      packets[i] = Packet<T, kPacket>::zero();
      if (i * kWarps < left) packets[i] = Packet<T, kPacket>::load(row_at(from, i * kWarps, width));
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const auto values = packets[i].unpack();
#pragma unroll
      for (int v = 0; v < kPacket; ++v) total[v] += values[v];
    }
    from = row_at(from, kLoads * kWarps, width);
  }
  shared[warp][lane] = total;
  __syncthreads();

  const int column = first_column + threadIdx.x;
  float sum = 0;
#pragma unroll
  for (int other = 0; other < kWarps; ++other) {
    sum += shared[other][threadIdx.x / kPacket][threadIdx.x % kPacket];
  }
  if (column < width) partials[std::int64_t{blockIdx.y} * width + column] = sum;
}

bool has_long_bias_grad(const AddmmGradArgs& args) {
  const AffineProduct& p = args.product;
  const std::int64_t elements = args.out_grad.shape.elements();
  return args.input_grad && (args.x_grad || args.y_grad) && p.alpha != 0 && p.beta != 0 &&
         is_bias(p) && p.x.dtype != DType::float64 && elements >= tuning::kLongSumElements &&
         elements / p.input.shape.elements() >= tuning::kLongSumRows;
}

double product_seconds(const AddmmGradArgs& args) {
  const AffineProduct& p = args.product;
  const auto results = static_cast<double>(args.out_grad.shape.elements());
  const auto operands = static_cast<double>(p.x.shape.elements() + p.y.shape.elements());
  const double rate = size_of(p.x.dtype) == 2 ? tuning::kGemmRate : tuning::kFloat32GemmRate;
  return 2 * results * static_cast<double>(size_from_end(p.x.shape, 0)) / rate +
         (results + operands) * static_cast<double>(size_of(p.x.dtype)) / tuning::kMemoryRate;
}

}  // namespace

bool hides_bias_grad(const AddmmGradArgs& args) {
  return has_long_bias_grad(args) && product_seconds(args) >= tuning::kLeastHidingSeconds;
}

std::optional<ColumnSums> ColumnSums::plan(const AddmmGradArgs& args, Carver& memory) {
  const TensorView& g = args.out_grad;
  const std::int64_t width = size_from_end(g.shape, 0);
  if (!has_long_bias_grad(args) || size_of(g.dtype) != 2 || width % kPacket != 0 ||
      width < kColumns || width > kMaxWidth) {
    return {};
  }
  const std::int64_t rows = g.shape.elements() / width;
  const std::int64_t rows_per_block =
      std::max(tuning::kChunkRows, ceil_div(rows, tuning::kMaxChunks));
  const Shape shape{ceil_div(rows, rows_per_block), width};
  auto* const partials = memory.take<float>(shape.elements());
  const MutableTensorView bias_grad{args.input_grad->data, g.dtype, {width}};
  return ColumnSums{
      {g.data, g.dtype, {rows, width}},
      rows_per_block,
      partials,
      AxisSum({partials, DType::float32, shape}, bias_grad, args.product.beta, memory)};
}

void ColumnSums::run(cudaStream_t stream) const {
  const std::int64_t rows = from.shape[0];
  const auto width = static_cast<int>(from.shape[1]);
  const dim3 grid(ceil_div(width, kColumns), ceil_div(rows, rows_per_block));
  with_storage_type(from.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) == 2) {
      column_sums_kernel<T><<<grid, kColumns, 0, stream>>>(static_cast<const T*>(from.data), rows,
                                                           width, rows_per_block, partials);
    }
  });
  check_launch("addmm's column sums");
  join.run(stream);
}

}  // namespace backcheck::gpu::affine
