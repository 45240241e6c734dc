// One product by cuSPARSE's SpGEMM.
#pragma once

#include <limits>

#include "cusparse.hpp"

namespace backcheck::gpu::baseline {

/// CSR with int32 indices, sorted and without repeats, in arrays aligned to 16 bytes.
struct PlainCsr {
  int rows = 0;
  int cols = 0;
  int entries = 0;
  int* offsets = nullptr;
  int* columns = nullptr;
  void* values = nullptr;
};

/// Making one writes only to buffers of its own, and throws Unsupported if cuSPARSE gives up.
class SpGemm {
 public:
  virtual ~SpGemm() = default;

  virtual int entries() const = 0;
  virtual const char* algorithm() const = 0;
  virtual std::size_t bytes() const = 0;
  /// On the handle's stream, and always into the same arrays.
  virtual void run(const PlainCsr& result) = 0;
};

struct SpGemmInputs {
  cusparseHandle_t handle;
  PlainCsr left;
  PlainCsr right;
  cudaDataType_t type;
  std::int64_t terms;  ///< the number of intermediate products; above 0

  const void* one() const {
    static constexpr float kFloat = 1;
    static constexpr double kDouble = 1;
    return type == CUDA_R_32F ? static_cast<const void*>(&kFloat) : &kDouble;
  }
  static const void* zero() {
    static constexpr double kOfEitherType = 0;
    return &kOfEitherType;
  }
  SparseDescriptor describe(const PlainCsr& matrix) const {
    return describe_csr(matrix.rows, matrix.cols, matrix.entries, matrix.offsets, matrix.columns,
                        matrix.values, type);
  }
};

/// Takes all steps in each run, with the fastest algorithm that finishes, or the first.
std::unique_ptr<SpGemm> whole_spgemm(const SpGemmInputs& inputs, bool takes_fastest,
                                     cudaStream_t stream);
/// Computes only the values in each run.
std::unique_ptr<SpGemm> reused_spgemm(const SpGemmInputs& inputs);

// What the two share.
inline constexpr std::int64_t kMostCount = std::numeric_limits<std::int32_t>::max();
inline constexpr cusparseOperation_t kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;
using SpGemmState = Owned<cusparseSpGEMMDescr_t, cusparseSpGEMM_destroyDescr>;

SpGemmState make_spgemm_state();
DeviceBuffer allocate_or_give_up(std::size_t bytes);
int counted_entries(const SparseDescriptor& product);

}  // namespace backcheck::gpu::baseline
