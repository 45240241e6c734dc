// The public calls: check, list the steps, lay out the workspace, launch.
#include <backcheck/cuda/sparse_dense.hpp>

#include "common/status.hpp"
#include "sparse_matmul/dense/planned_product.hpp"
#include "sparse_matmul/dense/pointers.hpp"
#include "sparse_matmul/dense/steps.hpp"
#include "sparse_matmul/dense/unplanned_product.hpp"
#include "sparse_matmul/pattern_checks.hpp"

namespace backcheck::gpu {
namespace {

class Call {
 public:
  template <class Args>
  Call(const Args& args, bool has_plan, DeviceBytes workspace)
      : memory_(workspace), pattern_name_(pattern_name(args)) {
    check(args);
    steps_ = steps_of(args, memory_);
    const Carver after_copies = memory_;
    for (const Step& step : steps_) {
      const auto* product = std::get_if<Product>(&step);
      if (product == nullptr) continue;
      // Products run one after the other, so they share the rest of the workspace.
      Carver rest = after_copies;
      if (has_plan) {
        planned_.emplace_back(*product, pattern_of(args), rest);
      } else {
        unplanned_.emplace_back(*product, pattern_of(args), rest);
      }
      if (rest.bytes() > memory_.bytes()) memory_ = rest;
    }
  }

  const Carver& memory() const { return memory_; }

  bool sorts_pattern() const { return !unplanned_.empty(); }

  void launch(const PlannedPattern* plan, cudaStream_t stream) const {
    LaunchChain chain{stream};
    std::size_t products = 0;
    for (const Step& step : steps_) {
      if (const auto* clearing = std::get_if<Clearing>(&step)) {
        clear(clearing->view, stream);
      } else if (const auto* transposing = std::get_if<Transposing>(&step)) {
        if (transposing->needs_last_step || plan == nullptr) chain = {stream};
        transpose_beside(transposing->transposition, chain);
      } else if (plan != nullptr) {
        planned_[products++].launch(*plan, chain);
      } else {
        unplanned_[products++].launch(pattern_name_, stream);
      }
    }
  }

 private:
  Carver memory_;
  std::string_view pattern_name_;
  std::vector<Step> steps_;
  std::vector<PlannedProduct> planned_;
  std::vector<UnplannedProduct> unplanned_;
};

template <class Args>
void run(const Args& args, const SparsePlan* plan, DeviceBytes workspace, cudaStream_t stream) {
  const Call call(args, plan != nullptr, workspace);
  require_sparse_dense_pointers(args);
  call.memory().require_fit("workspace");
  const PlannedPattern* planned =
      plan != nullptr ? &PlannedPattern::open(*plan, pattern_of(args)) : nullptr;
  check_nothing_is_pending();
  if (plan == nullptr && !call.sorts_pattern()) {
    assert_in_range(ranges_of(pattern_name(args), pattern_of(args)), stream);
  }
  call.launch(planned, stream);
}

template <class Args>
void run_as(SparseFormat format, const Args& args, const SparsePlan* plan, DeviceBytes workspace,
            cudaStream_t stream) {
  detail::require_format("x", args.x.pattern, format);
  run(args, plan, workspace, stream);
}

}  // namespace

std::size_t workspace_bytes_with_plan(const SparseDenseArgs& args) {
  return Call(args, true, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const SparseDenseGradArgs& args) {
  return Call(args, true, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const MaskedMatmulArgs& args) {
  return Call(args, true, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const MaskedMatmulGradArgs& args) {
  return Call(args, true, {}).memory().bytes();
}

std::size_t workspace_bytes(const SparseDenseArgs& args) {
  return Call(args, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const SparseDenseGradArgs& args) {
  return Call(args, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const MaskedMatmulArgs& args) {
  return Call(args, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const MaskedMatmulGradArgs& args) {
  return Call(args, false, {}).memory().bytes();
}

void matmul_csr_dense(const SparseDenseArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                      cudaStream_t stream) {
  run_as(SparseFormat::csr, args, &plan, workspace, stream);
}
void matmul_csr_dense_grad(const SparseDenseGradArgs& args, const SparsePlan& plan,
                           DeviceBytes workspace, cudaStream_t stream) {
  run_as(SparseFormat::csr, args, &plan, workspace, stream);
}
void matmul_coo_dense(const SparseDenseArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                      cudaStream_t stream) {
  run_as(SparseFormat::coo, args, &plan, workspace, stream);
}
void matmul_coo_dense_grad(const SparseDenseGradArgs& args, const SparsePlan& plan,
                           DeviceBytes workspace, cudaStream_t stream) {
  run_as(SparseFormat::coo, args, &plan, workspace, stream);
}
void masked_matmul_csr(const MaskedMatmulArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                       cudaStream_t stream) {
  run(args, &plan, workspace, stream);
}
void masked_matmul_csr_grad(const MaskedMatmulGradArgs& args, const SparsePlan& plan,
                            DeviceBytes workspace, cudaStream_t stream) {
  run(args, &plan, workspace, stream);
}

void matmul_csr_dense(const SparseDenseArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  run_as(SparseFormat::csr, args, nullptr, workspace, stream);
}
void matmul_csr_dense_grad(const SparseDenseGradArgs& args, DeviceBytes workspace,
                           cudaStream_t stream) {
  run_as(SparseFormat::csr, args, nullptr, workspace, stream);
}
void matmul_coo_dense(const SparseDenseArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  run_as(SparseFormat::coo, args, nullptr, workspace, stream);
}
void matmul_coo_dense_grad(const SparseDenseGradArgs& args, DeviceBytes workspace,
                           cudaStream_t stream) {
  run_as(SparseFormat::coo, args, nullptr, workspace, stream);
}
void masked_matmul_csr(const MaskedMatmulArgs& args, DeviceBytes workspace, cudaStream_t stream) {
  run(args, nullptr, workspace, stream);
}
void masked_matmul_csr_grad(const MaskedMatmulGradArgs& args, DeviceBytes workspace,
                            cudaStream_t stream) {
  run(args, nullptr, workspace, stream);
}

}  // namespace backcheck::gpu
