#include "common/blas.hpp"

#include "common/blas_state.hpp"
#include "common/status.hpp"

namespace backcheck::gpu {
namespace {

cublasHandle_t make_handle() {
  cublasHandle_t handle = nullptr;
  check_status(cublasCreate(&handle), "starting cuBLAS");
  return handle;
}

BlasState::Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_status(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return {stream, cudaStreamDestroy};
}

BlasState::Event make_event() {
  cudaEvent_t event = nullptr;
  check_status(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return {event, cudaEventDestroy};
}

cublasOperation_t operation(const BasicMatrices<const void>& operand) {
  return operand.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

BlasState::BlasState() : side(make_stream()), marker(make_event()) {}

BlasContext::BlasContext()
    : handle_(make_handle(), [](cublasHandle_t handle) { cublasDestroy(handle); }),
      state_(new BlasState, [](BlasState* state) { delete state; }) {
  // By default cuBLAS may add the parts of a split sum in the 16-bit output type.
  check_status(cublasSetMathMode(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "setting cuBLAS's arithmetic");
}

cudaDataType_t library_type(DType dtype) {
  if (dtype == DType::float16) return CUDA_R_16F;
  if (dtype == DType::bfloat16) return CUDA_R_16BF;
  return dtype == DType::float64 ? CUDA_R_64F : CUDA_R_32F;
}

void check_status(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw DeviceError(std::string(action) + ": " + cublasGetStatusString(status));
  }
}

Blas::Blas(BlasContext& context, DeviceBytes workspace, cudaStream_t stream)
    : handle_(context.handle_.get()) {
  // In this order, since setting the stream resets the workspace.
  check_status(cublasSetStream(handle_, stream), "setting cuBLAS's stream");
  check_status(cublasSetWorkspace(handle_, workspace.data, workspace.size),
               "setting cuBLAS's workspace");
}

void Blas::multiply(const Gemm& g) const {
  const bool is_double = g.dtype == DType::float64;
  const auto alpha = static_cast<float>(g.alpha);
  const auto beta = static_cast<float>(g.beta);
  const auto scalar = [&](const double& wide, const float& narrow) -> const void* {
    return is_double ? static_cast<const void*>(&wide) : &narrow;
  };
  const cudaDataType_t type = library_type(g.dtype);
  const cudaDataType_t c_type = g.c_is_accumulator && !is_double ? CUDA_R_32F : type;
  // cuBLAS is column-major, so it is asked for the transpose, bT aT.
  check_status(
      cublasGemmStridedBatchedEx_64(
          handle_, operation(g.b), operation(g.a), g.n, g.m, g.k, scalar(g.alpha, alpha), g.b.data,
          type, g.b.row_stride, g.b.batch_stride, g.a.data, type, g.a.row_stride, g.a.batch_stride,
          scalar(g.beta, beta), g.c.data, c_type, g.c.row_stride, g.c.batch_stride, g.batch,
          is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "cuBLAS's product");
}

}  // namespace backcheck::gpu
