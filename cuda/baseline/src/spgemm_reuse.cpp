#include "spgemm.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr cusparseSpGEMMAlg_t kAlgorithm = CUSPARSE_SPGEMM_DEFAULT;

class ReusedSpGemm final : public SpGemm {
  template <class Function, class... Rest>
  void step(Function function, const char* name, Rest... rest) {
    check_sparse(function(inputs_.handle, kPlain, kPlain, left_.get(), right_.get(), product_.get(),
                          kAlgorithm, state_.get(), rest...),
                 name);
  }

 public:
  explicit ReusedSpGemm(const SpGemmInputs& inputs)
      : inputs_(inputs),
        offsets_((inputs.left.rows + std::size_t{1}) * sizeof(int)),
        left_(inputs.describe(inputs.left)),
        right_(inputs.describe(inputs.right)),
        product_(inputs.describe({inputs.left.rows, inputs.right.cols, 0, offsets_.data<int>()})) {
    std::size_t bytes = 0;
    const char* name = "cusparseSpGEMMreuse_workEstimation";
    step(cusparseSpGEMMreuse_workEstimation, name, &bytes, nullptr);
    const DeviceBuffer estimate = allocate_or_give_up(bytes);
    step(cusparseSpGEMMreuse_workEstimation, name, &bytes, estimate.data());

    std::size_t for_copy = 0;
    std::size_t kept = 0;
    name = "cusparseSpGEMMreuse_nnz";
    step(cusparseSpGEMMreuse_nnz, name, &bytes, nullptr, &for_copy, nullptr, &kept, nullptr);
    const DeviceBuffer scratch = allocate_or_give_up(bytes);
    for_copy_ = allocate_or_give_up(for_copy);
    kept_ = allocate_or_give_up(kept);
    step(cusparseSpGEMMreuse_nnz, name, &bytes, scratch.data(), &for_copy, for_copy_.data(), &kept,
         kept_.data());
    entries_ = counted_entries(product_);
  }

  int entries() const override { return entries_; }
  const char* algorithm() const override { return "reuse"; }
  std::size_t bytes() const override {
    return offsets_.size() + for_copy_.size() + kept_.size() + places_.size();
  }

  void run(const PlainCsr& result) override {
    if (places_.data() == nullptr) write_pattern(result);
    check_sparse(cusparseSpGEMMreuse_compute(
                     inputs_.handle, kPlain, kPlain, inputs_.one(), left_.get(), right_.get(),
                     inputs_.zero(), product_.get(), inputs_.type, kAlgorithm, state_.get()),
                 "cusparseSpGEMMreuse_compute");
  }

 private:
  void write_pattern(const PlainCsr& result) {
    cudaStream_t stream = nullptr;
    check_sparse(cusparseGetStream(inputs_.handle, &stream), "cusparseGetStream");
    check_status(cudaMemcpyAsync(result.offsets, offsets_.data(), offsets_.size(),
                                 cudaMemcpyDeviceToDevice, stream),
                 "copying the offsets");
    check_sparse(
        cusparseCsrSetPointers(product_.get(), result.offsets, result.columns, result.values),
        "cusparseCsrSetPointers");
    std::size_t bytes = 0;
    step(cusparseSpGEMMreuse_copy, "cusparseSpGEMMreuse_copy", &bytes, nullptr);
    places_ = allocate_or_give_up(bytes);
    step(cusparseSpGEMMreuse_copy, "cusparseSpGEMMreuse_copy", &bytes, places_.data());
    for_copy_ = {};
  }

  SpGemmInputs inputs_;
  DeviceBuffer offsets_;
  SparseDescriptor left_;
  SparseDescriptor right_;
  SparseDescriptor product_;
  SpGemmState state_ = make_spgemm_state();
  DeviceBuffer for_copy_;
  DeviceBuffer kept_;
  DeviceBuffer places_;
  int entries_ = 0;
};

}  // namespace

std::unique_ptr<SpGemm> reused_spgemm(const SpGemmInputs& inputs) {
  if (inputs.terms > kMostCount) {
    throw Unsupported("cuSPARSE's SpGEMMreuse cannot count " + std::to_string(inputs.terms) +
                      " intermediate products");
  }
  return std::make_unique<ReusedSpGemm>(inputs);
}

}  // namespace backcheck::gpu::baseline
