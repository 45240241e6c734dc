// What a BlasContext holds beside its handle.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include <cublasLt.h>

#include "blas/faults.hpp"

namespace backcheck::gpu {

/// How cuBLASLt is to do a product.
struct LtChoice {
  std::optional<cublasLtMatmulAlgo_t> algorithm{};
  /// Without an algorithm: into how many parts the caller should split the sum, if at all.
  int parts = 0;
};

struct BlasState {
  using Stream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;
  using Event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

  BlasState();

  BlasFaults faults;
  /// For work that runs beside the products.
  Stream side;
  Event marker;
  /// By shapes, strides and alignments. Asking for a list of candidates takes tens of microseconds.
  std::map<std::array<std::int64_t, 15>, LtChoice> choices;
};

void check_status(cublasStatus_t status, const char* action);

}  // namespace backcheck::gpu
