#include <backcheck/cuda/blas_context.hpp>

#include "blas/state.hpp"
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

}  // namespace

BlasState::BlasState()
    : faults(BlasFaults::of_current_device()), side(make_stream()), marker(make_event()) {}

BlasContext::BlasContext()
    : handle_(make_handle(), [](cublasHandle_t handle) { cublasDestroy(handle); }),
      state_(new BlasState, [](BlasState* state) { delete state; }) {
  // By default cuBLAS may add the parts of a split sum in the 16-bit output type.
  check_status(cublasSetMathMode(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "setting cuBLAS's arithmetic");
}

void check_status(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw DeviceError(std::string(action) + ": " + cublasGetStatusString(status));
  }
}

}  // namespace backcheck::gpu
