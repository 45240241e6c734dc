// A thread for each element of the output, which divides to find its row and column. The first two
// of a row search `lod` for its sequence.
#include <backcheck/cuda/baseline/cvm.hpp>

#include "common/status.hpp"
#include "cvm/counts.cuh"
#include "cvm/pointers.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr int kThreads = 256;
constexpr int kCounts = 2;

template <class T>
__global__ void forward(const T* x, T* out, std::int64_t width, bool use_cvm, std::int64_t count) {
  for (auto n = thread_in_grid(); n < count; n += threads_in_grid()) {
    const std::int64_t row = n / width;
    const std::int64_t col = n % width;
    if (use_cvm && col < kCounts) {
      const CountPair<T> logs = log_counts(CountPair<T>::load(x + n - col));
      out[n] = col == 0 ? logs.show : logs.click;
    } else {
      out[n] = x[use_cvm ? n : n + kCounts * (row + 1)];
    }
  }
}

template <class T>
__global__ void backward(const SequenceCounts<T> counts, bool has_lod, const T* out_grad, T* x_grad,
                         std::int64_t width, bool use_cvm, std::int64_t count) {
  for (auto n = thread_in_grid(); n < count; n += threads_in_grid()) {
    const std::int64_t row = n / width;
    const std::int64_t col = n % width;
    if (col < kCounts) {
      const std::int64_t sequence = has_lod ? counts.search(row, 0, counts.sequences) : row;
      x_grad[n] = counts.cvm[kCounts * sequence + col];
    } else {
      x_grad[n] = out_grad[use_cvm ? n : n - kCounts * (row + 1)];
    }
  }
}

template <class Args, class Body>
void run(const Args& args, const MutableTensorView& output, Body body) {
  check(args);
  require_pointers(args);
  check_nothing_is_pending();
  const std::int64_t count = output.shape.elements();
  if (count == 0) return;
  with_storage_type(output.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (!std::is_integral_v<T>) body(static_cast<T*>(output.data), count);
  });
  check_launch("the baseline's kernel");
}

}  // namespace

void cvm(const CvmArgs& args, cudaStream_t stream) {
  run(args, args.out, [&]<class T>(T* out, std::int64_t count) {
    forward<<<grid_for(count, kThreads), kThreads, 0, stream>>>(
        static_cast<const T*>(args.x.data), out, args.out.shape[1], args.use_cvm, count);
  });
}

void cvm_grad(const CvmGradArgs& args, cudaStream_t stream) {
  run(args, args.x_grad, [&]<class T>(T* x_grad, std::int64_t count) {
    const SequenceCounts<T> counts{static_cast<const T*>(args.cvm.data),
                                   CheckedIndices({"lod", args.lod.value_or(TensorView{})}),
                                   args.cvm.shape[0]};
    backward<<<grid_for(count, kThreads), kThreads, 0, stream>>>(
        counts, args.lod.has_value(), static_cast<const T*>(args.out_grad.data), x_grad,
        args.x_grad.shape[1], args.use_cvm, count);
  });
}

}  // namespace backcheck::gpu::baseline
