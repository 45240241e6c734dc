#include <backcheck/cuda/baseline/message_passing.hpp>
#include <backcheck/cuda/message_passing.hpp>

#include "common/cuda_binding.hpp"
#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

enum class CudaKernel : std::uint8_t { planned, unplanned, atomic };

gpu::Graph graph_of(const Messages& m) {
  return {m.src_index, m.dst_index, m.x.shape[0], m.out_size.value_or(m.x.shape[0])};
}

void run_tuned(const SendUeRecvArgs& args, const auto&... rest) {
  gpu::send_ue_recv(args, rest...);
}
void run_tuned(const SendUeRecvGradArgs& args, const auto&... rest) {
  gpu::send_ue_recv_grad(args, rest...);
}
void run_baseline(const SendUeRecvArgs& args, const auto&... rest) {
  gpu::baseline::send_ue_recv(args, rest...);
}
void run_baseline(const SendUeRecvGradArgs& args, const auto&... rest) {
  gpu::baseline::send_ue_recv_grad(args, rest...);
}

template <class Args>
ScratchOf<std::size_t> scratch_bytes(CudaKernel kernel, const Args& args) {
  if (kernel == CudaKernel::atomic) return {.workspace = gpu::baseline::workspace_bytes(args)};
  if (kernel == CudaKernel::unplanned) return {.workspace = gpu::workspace_bytes(args)};
  const gpu::PlanBytes plan = gpu::MessagePassingPlan::bytes(graph_of(args.messages));
  return {plan.storage, plan.scratch, gpu::workspace_bytes_with_plan(args)};
}

template <class Args>
Launch prepare(CudaKernel kernel, const Args& args, const Call& call) {
  const gpu::DeviceBytes workspace = bytes_of(call.scratch.workspace);
  cudaStream_t stream = stream_of(call);
  if (kernel == CudaKernel::atomic) return [=] { run_baseline(args, workspace, stream); };
  if (kernel == CudaKernel::unplanned) return [=] { run_tuned(args, workspace, stream); };
  const gpu::MessagePassingPlan plan(graph_of(args.messages), bytes_of(call.scratch.plan),
                                     bytes_of(call.scratch.plan_scratch), stream);
  return [=] { run_tuned(args, plan, workspace, stream); };
}

template <class Args>
void bind(Args (*args_of)(const Call&), CudaKernel kernel, Implementation& implementation) {
  implementation.scratch_bytes = [=](const Call& call) {
    return scratch_bytes(kernel, args_of(call));
  };
  implementation.prepare = [=](const Call& call) { return prepare(kernel, args_of(call), call); };
}

}  // namespace

void bind_cuda(Implementation& implementation) {
  const CudaKernel kernel = implementation.name == kCuda         ? CudaKernel::planned
                            : implementation.name == kCudaNoPlan ? CudaKernel::unplanned
                                                                 : CudaKernel::atomic;
  if (implementation.op == kForward) {
    bind(forward_args, kernel, implementation);
  } else {
    bind(backward_args, kernel, implementation);
  }
}

}  // namespace backcheck::properties::message_passing
