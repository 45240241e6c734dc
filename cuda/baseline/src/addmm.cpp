#include <backcheck/cuda/baseline/addmm.hpp>

#include "addmm/staged.hpp"
#include "blas/blas.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::baseline {
namespace {

template <class Steps, class Args>
std::size_t bytes_for(const Args& args) {
  Carver memory;
  const Steps steps(args, memory);
  return memory.bytes();
}

template <class Steps, class Args>
void run(const Args& args, BlasContext& context, DeviceBytes workspace, cudaStream_t stream) {
  Carver memory(workspace);
  const Steps steps(args, memory);
  affine::require_pointers(args);
  memory.require_fit("workspace");
  check_nothing_is_pending();
  const Blas blas(context, steps.blas_workspace, stream);
  const auto multiply = [&](const Gemm& gemm) { blas.multiply(gemm); };
  steps.run([&](const affine::GemmSeries& series) { series.run(multiply, stream); }, stream);
}

}  // namespace

std::size_t workspace_bytes(const AddmmArgs& args) {
  return bytes_for<affine::StagedForward>(args);
}
std::size_t workspace_bytes(const AddmmGradArgs& args) {
  return bytes_for<affine::StagedBackward>(args);
}

void addmm(const AddmmArgs& args, BlasContext& context, DeviceBytes workspace,
           cudaStream_t stream) {
  run<affine::StagedForward>(args, context, workspace, stream);
}
void addmm_grad(const AddmmGradArgs& args, BlasContext& context, DeviceBytes workspace,
                cudaStream_t stream) {
  run<affine::StagedBackward>(args, context, workspace, stream);
}

}  // namespace backcheck::gpu::baseline
