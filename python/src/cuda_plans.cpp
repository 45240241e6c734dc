#include <map>

#include <backcheck/cuda/blas_context.hpp>
#include <backcheck/cuda/message_passing.hpp>
#include <backcheck/cuda/sparse_dense.hpp>
#include <backcheck/cuda/sparse_sparse.hpp>

#include "plans.hpp"

namespace backcheck::python::on_gpu {
namespace {

template <class Plan>
Plan build(const harness::Call& call, const PlanMemory& memory, const auto&... patterns) {
  const gpu::PlanBytes bytes = Plan::bytes(patterns...);
  return Plan(patterns..., {memory.storage(bytes.storage), bytes.storage},
              {memory.scratch(bytes.scratch), bytes.scratch},
              static_cast<cudaStream_t>(call.stream));
}

}  // namespace

void use_device(int ordinal) {
  const cudaError_t status = cudaSetDevice(ordinal);
  if (status != cudaSuccess) throw DeviceError(cudaGetErrorString(status));
}

Kept plan_graph(const harness::Call& call, const PlanMemory& memory) {
  const gpu::Graph graph{call.input("src_index"), call.input("dst_index"),
                         rows_in(call, "src_rows"), rows_in(call, "dst_rows")};
  return {build<gpu::MessagePassingPlan>(call, memory, graph)};
}

Kept plan_pattern(const harness::Call& call, const PlanMemory& memory) {
  return {build<gpu::SparsePlan>(call, memory, pattern_in(call, "pattern"))};
}

Kept plan_product(const harness::Call& call, const PlanMemory& memory) {
  const auto plan =
      build<gpu::SparseSparsePlan>(call, memory, pattern_in(call, "x"), pattern_in(call, "y"));
  return {plan, plan.out_entries()};
}

Kept blas_context(int ordinal) {
  // Never destroyed, since the CUDA runtime may be gone by then.
  static auto* const contexts = new std::map<int, gpu::BlasContext>();
  return {&(*contexts)[ordinal]};
}

}  // namespace backcheck::python::on_gpu
