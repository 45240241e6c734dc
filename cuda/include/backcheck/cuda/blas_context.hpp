#pragma once

#include <memory>

struct cublasContext;

namespace backcheck::gpu {

struct BlasState;

/// cuBLAS's handles and a side stream, for the device that is current when it is made. Making one
/// allocates and is slow, so keep it. A context serves one thread at a time, on any stream.
class BlasContext {
 public:
  /// Throws DeviceError.
  BlasContext();

 private:
  friend class Blas;

  std::unique_ptr<cublasContext, void (*)(cublasContext*)> handle_;
  std::unique_ptr<BlasState, void (*)(BlasState*)> state_;
};

}  // namespace backcheck::gpu
