#include "spgemm.hpp"

#include <array>
#include <chrono>
#include <optional>

namespace backcheck::gpu::baseline {
namespace {

class WholeSpGemm final : public SpGemm {
 public:
  WholeSpGemm(const SpGemmInputs& inputs, bool takes_fastest, cudaStream_t stream);

  int entries() const override { return entries_; }
  const char* algorithm() const override { return method_.name; }
  std::size_t bytes() const override;
  void run(const PlainCsr& result) override { multiply(&result); }

 private:
  struct Method {
    cusparseSpGEMMAlg_t algorithm;
    float chunk_fraction;
    const char* name;
  };

  /// With a null `result`, it stops once the number of entries is known.
  void multiply(const PlainCsr* result);
  void* room(int step, std::size_t bytes);

  SpGemmInputs inputs_;
  SparseDescriptor left_;
  SparseDescriptor right_;
  DeviceBuffer offsets_;
  std::array<DeviceBuffer, 3> buffers_;
  Method method_{};
  int entries_ = 0;
};

WholeSpGemm::WholeSpGemm(const SpGemmInputs& inputs, bool takes_fastest, cudaStream_t stream)
    : inputs_(inputs),
      left_(inputs.describe(inputs.left)),
      right_(inputs.describe(inputs.right)),
      offsets_((inputs.left.rows + std::size_t{1}) * sizeof(int)) {
  constexpr std::array<Method, 5> kMethods{{{CUSPARSE_SPGEMM_ALG1, 1, "ALG1"},
                                            {CUSPARSE_SPGEMM_ALG2, 1, "ALG2"},
                                            {CUSPARSE_SPGEMM_ALG3, 0.2F, "ALG3"},
                                            {CUSPARSE_SPGEMM_ALG3, 0.05F, "ALG3"},
                                            {CUSPARSE_SPGEMM_ALG3, 0.01F, "ALG3"}}};
  const auto timed = [&] {
    const auto start = std::chrono::steady_clock::now();
    multiply(nullptr);
    check_status(cudaStreamSynchronize(stream), "SpGEMM");
    return std::chrono::steady_clock::now() - start;
  };
  std::optional<Method> best;
  auto least = std::chrono::steady_clock::duration::max();
  std::string refusal = "too many for a 32-bit count";
  for (const Method& method : kMethods) {
    // The third algorithm is the second in chunks: it saves memory, and no time.
    if (best && method.algorithm == CUSPARSE_SPGEMM_ALG3) break;
    if (static_cast<double>(inputs.terms) * method.chunk_fraction > kMostCount) continue;
    method_ = method;
    buffers_ = {};
    try {
      timed();  // allocates
      if (!takes_fastest) return;
      if (const auto time = timed(); time < least) {
        least = time;
        best = method;
      }
    } catch (const Unsupported& error) {
      refusal = error.what();
    }
  }
  if (!best) {
    throw Unsupported("cuSPARSE's SpGEMM cannot take " + std::to_string(inputs.terms) +
                      " intermediate products: " + refusal);
  }
  if (best->algorithm == method_.algorithm) return;
  method_ = *best;
  buffers_ = {};
  timed();
}

std::size_t WholeSpGemm::bytes() const {
  std::size_t total = offsets_.size();
  for (const DeviceBuffer& buffer : buffers_) total += buffer.size();
  return total;
}

void* WholeSpGemm::room(int step, std::size_t bytes) {
  DeviceBuffer& buffer = buffers_.at(step);
  if (buffer.data() == nullptr || buffer.size() < bytes) {
    buffer = {};
    buffer = allocate_or_give_up(bytes);
  }
  return buffer.data();
}

void WholeSpGemm::multiply(const PlainCsr* result) {
  const SpGemmState state = make_spgemm_state();
  const SparseDescriptor product =
      inputs_.describe({inputs_.left.rows, inputs_.right.cols, 0,
                        result != nullptr ? result->offsets : offsets_.data<int>()});
  const auto step = [&](auto function, const char* name, auto... rest) {
    check_sparse(function(inputs_.handle, kPlain, kPlain, inputs_.one(), left_.get(), right_.get(),
                          inputs_.zero(), product.get(), inputs_.type, method_.algorithm,
                          state.get(), rest...),
                 name);
  };

  std::size_t bytes = 0;
  step(cusparseSpGEMM_workEstimation, "cusparseSpGEMM_workEstimation", &bytes, nullptr);
  step(cusparseSpGEMM_workEstimation, "cusparseSpGEMM_workEstimation", &bytes, room(0, bytes));
  if (method_.algorithm == CUSPARSE_SPGEMM_ALG1) {
    step(cusparseSpGEMM_compute, "cusparseSpGEMM_compute", &bytes, nullptr);
  } else {
    const float fraction = method_.chunk_fraction;
    std::size_t own = 0;
    step(cusparseSpGEMM_estimateMemory, "cusparseSpGEMM_estimateMemory", fraction, &own, nullptr,
         nullptr);
    step(cusparseSpGEMM_estimateMemory, "cusparseSpGEMM_estimateMemory", fraction, &own,
         room(1, own), &bytes);
  }
  step(cusparseSpGEMM_compute, "cusparseSpGEMM_compute", &bytes, room(2, bytes));

  entries_ = counted_entries(product);
  if (result == nullptr) return;
  if (entries_ != result->entries) {
    throw DeviceError("cuSPARSE's SpGEMM counted " + std::to_string(result->entries) +
                      " entries, and then " + std::to_string(entries_));
  }
  check_sparse(
      cusparseCsrSetPointers(product.get(), result->offsets, result->columns, result->values),
      "cusparseCsrSetPointers");
  step(cusparseSpGEMM_copy, "cusparseSpGEMM_copy");
}

}  // namespace

std::unique_ptr<SpGemm> whole_spgemm(const SpGemmInputs& inputs, bool takes_fastest,
                                     cudaStream_t stream) {
  return std::make_unique<WholeSpGemm>(inputs, takes_fastest, stream);
}

SpGemmState make_spgemm_state() {
  cusparseSpGEMMDescr_t created = nullptr;
  check_sparse(cusparseSpGEMM_createDescr(&created), "cusparseSpGEMM_createDescr");
  return SpGemmState(created);
}

DeviceBuffer allocate_or_give_up(std::size_t bytes) {
  try {
    return DeviceBuffer(bytes);
  } catch (const DeviceError& error) {
    throw Unsupported("a buffer of " + std::to_string(bytes) +
                      " bytes for SpGEMM: " + error.what());
  }
}

int counted_entries(const SparseDescriptor& product) {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t entries = 0;
  check_sparse(cusparseSpMatGetSize(product.get(), &rows, &cols, &entries), "cusparseSpMatGetSize");
  if (entries <= 0 || entries > kMostCount) {
    throw Unsupported("SpGEMM counted " + std::to_string(entries) + " entries");
  }
  return static_cast<int>(entries);
}

}  // namespace backcheck::gpu::baseline
