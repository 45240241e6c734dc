// The public calls: check, list the steps, lay out the workspace, launch.
#include <backcheck/cuda/sparse_dense.hpp>

#include "common/status.hpp"
#include "sparse_matmul/dense/densified_product.hpp"
#include "sparse_matmul/dense/pointers.hpp"
#include "sparse_matmul/dense/steps.hpp"
#include "sparse_matmul/dense/unplanned_product.hpp"
#include "sparse_matmul/pattern_checks.hpp"
#include "walk/planned_product.hpp"

namespace backcheck::gpu {
namespace {

struct Planned {
  EntryOrder order;
  PlannedProduct walked;
  std::optional<DensifiedProduct> densified{};

  void launch(const PlannedPattern& plan, BlasContext* blas, LaunchChain& chain) const {
    if (!densified || !densified->serves(plan)) {
      return walked.launch(plan.rows(order), plan.statistics(), chain);
    }
    densified->launch(plan, *blas, chain.stream);
    chain = {chain.stream};
  }
};

class Call {
 public:
  template <class Args>
  Call(const Args& args, bool has_plan, bool has_blas, DeviceBytes workspace)
      : memory_(workspace), pattern_name_(pattern_name(args)) {
    check(args);
    steps_ = steps_of(args, memory_);
    const SparsePattern& pattern = pattern_of(args);
    const Carver after_copies = memory_;
    for (const Step& step : steps_) {
      const auto* product = std::get_if<OrderedProduct>(&step);
      if (product == nullptr) continue;
      // Products run one after the other, so they share the rest of the workspace.
      Carver rest = after_copies;
      if (has_plan) {
        planned_.push_back({product->order, {*product, walk_sizes(pattern, product->order), rest}});
      } else {
        unplanned_.emplace_back(*product, pattern, rest);
      }
      if (rest.bytes() > memory_.bytes()) memory_ = rest;
      if (!has_blas || !DensifiedProduct::pays(*product, pattern)) continue;
      rest = after_copies;
      planned_.back().densified.emplace(*product, pattern, rest);
      if (rest.bytes() > memory_.bytes()) memory_ = rest;
    }
  }

  const Carver& memory() const { return memory_; }

  bool sorts_pattern() const { return !unplanned_.empty(); }

  void launch(const PlannedPattern* plan, BlasContext* blas, cudaStream_t stream) const {
    LaunchChain chain{stream};
    std::size_t products = 0;
    for (const Step& step : steps_) {
      if (const auto* clearing = std::get_if<Clearing>(&step)) {
        clear(clearing->view, stream);
      } else if (const auto* transposing = std::get_if<Transposing>(&step)) {
        if (transposing->needs_last_step || plan == nullptr) chain = {stream};
        transpose_beside(transposing->transposition, chain);
      } else if (plan != nullptr) {
        planned_[products++].launch(*plan, blas, chain);
      } else {
        unplanned_[products++].launch(pattern_name_, stream);
      }
    }
  }

 private:
  Carver memory_;
  std::string_view pattern_name_;
  std::vector<Step> steps_;
  std::vector<Planned> planned_;
  std::vector<UnplannedProduct> unplanned_;
};

template <class Args>
void run(const Args& args, const SparsePlan* plan, DeviceBytes workspace, cudaStream_t stream,
         BlasContext* blas = nullptr) {
  const Call call(args, plan != nullptr, blas != nullptr, workspace);
  require_sparse_dense_pointers(args);
  call.memory().require_fit("workspace");
  const PlannedPattern* planned =
      plan != nullptr ? &PlannedPattern::open(*plan, pattern_of(args)) : nullptr;
  check_nothing_is_pending();
  if (plan == nullptr && !call.sorts_pattern()) {
    assert_in_range(ranges_of(pattern_name(args), pattern_of(args)), stream);
  }
  call.launch(planned, blas, stream);
}

template <class Args>
void run_as(SparseFormat format, const Args& args, const SparsePlan* plan, DeviceBytes workspace,
            cudaStream_t stream, BlasContext* blas = nullptr) {
  detail::require_format("x", args.x.pattern, format);
  run(args, plan, workspace, stream, blas);
}

}  // namespace

std::size_t workspace_bytes_with_plan(const SparseDenseArgs& args, Cublas cublas) {
  return Call(args, true, cublas == Cublas::allowed, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const SparseDenseGradArgs& args, Cublas cublas) {
  return Call(args, true, cublas == Cublas::allowed, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const MaskedMatmulArgs& args, Cublas cublas) {
  return Call(args, true, cublas == Cublas::allowed, {}).memory().bytes();
}
std::size_t workspace_bytes_with_plan(const MaskedMatmulGradArgs& args, Cublas cublas) {
  return Call(args, true, cublas == Cublas::allowed, {}).memory().bytes();
}

std::size_t workspace_bytes(const SparseDenseArgs& args) {
  return Call(args, false, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const SparseDenseGradArgs& args) {
  return Call(args, false, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const MaskedMatmulArgs& args) {
  return Call(args, false, false, {}).memory().bytes();
}
std::size_t workspace_bytes(const MaskedMatmulGradArgs& args) {
  return Call(args, false, false, {}).memory().bytes();
}

void matmul_csr_dense(const SparseDenseArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                      cudaStream_t stream, BlasContext* blas) {
  run_as(SparseFormat::csr, args, &plan, workspace, stream, blas);
}
void matmul_csr_dense_grad(const SparseDenseGradArgs& args, const SparsePlan& plan,
                           DeviceBytes workspace, cudaStream_t stream, BlasContext* blas) {
  run_as(SparseFormat::csr, args, &plan, workspace, stream, blas);
}
void matmul_coo_dense(const SparseDenseArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                      cudaStream_t stream, BlasContext* blas) {
  run_as(SparseFormat::coo, args, &plan, workspace, stream, blas);
}
void matmul_coo_dense_grad(const SparseDenseGradArgs& args, const SparsePlan& plan,
                           DeviceBytes workspace, cudaStream_t stream, BlasContext* blas) {
  run_as(SparseFormat::coo, args, &plan, workspace, stream, blas);
}
void masked_matmul_csr(const MaskedMatmulArgs& args, const SparsePlan& plan, DeviceBytes workspace,
                       cudaStream_t stream, BlasContext* blas) {
  run(args, &plan, workspace, stream, blas);
}
void masked_matmul_csr_grad(const MaskedMatmulGradArgs& args, const SparsePlan& plan,
                            DeviceBytes workspace, cudaStream_t stream, BlasContext* blas) {
  run(args, &plan, workspace, stream, blas);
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
