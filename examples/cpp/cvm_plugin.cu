// A CUDA plugin with a fault and its repair: CVM's gradient, with a block for each row.
#include <cuda_runtime.h>

#include <backcheck/kernel.hpp>

constexpr int kThreads = 128;

template <bool kIsRepaired>
__global__ void copy_rows(float* x_grad, const float* cvm, const float* out_grad,
                          std::int64_t width, std::int64_t skipped) {
  const std::int64_t row = blockIdx.x;
  // The fault: a thread copies one column, so those past the block's width are never written.
  const std::int64_t end = kIsRepaired || width < kThreads ? width : kThreads;
  for (std::int64_t col = threadIdx.x; col < end; col += kThreads) {
    x_grad[row * width + col] =
        col < 2 ? cvm[row * 2 + col] : out_grad[row * (width - skipped) + col - skipped];
  }
}

template <bool kIsRepaired>
void cvm_grad(const backcheck::Arguments& call) {
  if (call.has("lod")) throw backcheck::Unsupported("no sequences");
  const std::vector<std::int64_t> shape = call.shape("x_grad");
  if (shape[0] == 0) return;
  copy_rows<kIsRepaired><<<shape[0], kThreads, 0, static_cast<cudaStream_t>(call.stream())>>>(
      call.output<float>("x_grad"), call.input<float>("cvm"), call.input<float>("out_grad"),
      shape[1], call.integer("use_cvm") != 0 ? 0 : 2);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(status));
  }
}

BACKCHECK_PLUGIN({.op = "cvm_grad",
                  .name = "faulty",
                  .device = kDLCUDA,
                  .run = cvm_grad<false>,
                  .dtypes = "float32",
                  .deterministic = true,
                  .tile_sizes = {kThreads}},
                 {.op = "cvm_grad",
                  .name = "repaired",
                  .device = kDLCUDA,
                  .run = cvm_grad<true>,
                  .dtypes = "float32",
                  .deterministic = true,
                  .tile_sizes = {kThreads}})
