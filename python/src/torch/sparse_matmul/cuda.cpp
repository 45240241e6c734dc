#include <backcheck/cuda/sparse_dense.hpp>
#include <backcheck/cuda/sparse_sparse.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {
namespace {

template <class Args>
void launch_sparse(Call& call, const Args& args, const Plan* plan, const auto& kernel) {
  cudaStream_t stream = enter(call);
  if (plan == nullptr) return kernel(on_device(call.scratch(gpu::workspace_bytes(args))), stream);
  const std::size_t bytes = gpu::workspace_bytes_with_plan(args, gpu::Cublas::allowed);
  const gpu::DeviceBytes workspace = on_device(call.scratch(bytes));
  kernel(std::any_cast<const gpu::SparsePlan&>(plan->made), workspace, stream,
         &blas_context(call.device()));
}

bool is_csr(const SparseView& matrix) { return matrix.pattern.format() == SparseFormat::csr; }

}  // namespace

template <>
void on_gpu(Call& call, const SparsePattern& pattern, Plan& plan) {
  build<gpu::SparsePlan>(call, plan, pattern);
  // Making one allocates, which a first call under graph capture could not.
  blas_context(call.device());
}

template <>
void on_gpu(Call& call, const std::pair<SparsePattern, SparsePattern>& factors, Plan& plan) {
  plan.out_entries =
      build<gpu::SparseSparsePlan>(call, plan, factors.first, factors.second).out_entries();
}

template <>
void on_gpu(Call& call, const SparseDenseArgs& args, const Plan* const& plan) {
  launch_sparse(call, args, plan, [&](const auto&... rest) {
    is_csr(args.x) ? gpu::matmul_csr_dense(args, rest...) : gpu::matmul_coo_dense(args, rest...);
  });
}

template <>
void on_gpu(Call& call, const SparseDenseGradArgs& args, const Plan* const& plan) {
  launch_sparse(call, args, plan, [&](const auto&... rest) {
    is_csr(args.x) ? gpu::matmul_csr_dense_grad(args, rest...)
                   : gpu::matmul_coo_dense_grad(args, rest...);
  });
}

template <>
void on_gpu(Call& call, const MaskedMatmulArgs& args, const Plan* const& plan) {
  launch_sparse(call, args, plan,
                [&](const auto&... rest) { gpu::masked_matmul_csr(args, rest...); });
}

template <>
void on_gpu(Call& call, const MaskedMatmulGradArgs& args, const Plan* const& plan) {
  launch_sparse(call, args, plan,
                [&](const auto&... rest) { gpu::masked_matmul_csr_grad(args, rest...); });
}

template <>
void on_gpu(Call& call, const SparseSparseArgs& args, const Plan* const& plan) {
  cudaStream_t stream = enter(call);
  const auto& made = std::any_cast<const gpu::SparseSparsePlan&>(plan->made);
  const gpu::DeviceBytes workspace = on_device(call.scratch(gpu::workspace_bytes_with_plan(args)));
  is_csr(args.x) ? gpu::matmul_csr_csr(args, made, workspace, stream)
                 : gpu::matmul_coo_coo(args, made, workspace, stream);
}

template <>
void on_gpu(Call& call, const SparseSparseGradArgs& args) {
  cudaStream_t stream = enter(call);
  const gpu::DeviceBytes workspace = on_device(call.scratch(gpu::workspace_bytes(args)));
  is_csr(args.x) ? gpu::matmul_csr_csr_grad(args, workspace, stream)
                 : gpu::matmul_coo_coo_grad(args, workspace, stream);
}

}  // namespace backcheck::python::torch
