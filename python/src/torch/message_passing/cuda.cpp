#include <backcheck/cuda/message_passing.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {

template <>
void on_gpu(Call& call, const Edges& edges, Plan& plan) {
  build<gpu::MessagePassingPlan>(
      call, plan, gpu::Graph{edges.src_index, edges.dst_index, edges.src_rows, edges.dst_rows});
}

template <>
void on_gpu(Call& call, const SendUeRecvArgs& args, const Plan* const& plan) {
  launch_messages(
      call, plan != nullptr ? gpu::workspace_bytes_with_plan(args) : gpu::workspace_bytes(args),
      plan, [&](const auto&... rest) { gpu::send_ue_recv(args, rest...); });
}

template <>
void on_gpu(Call& call, const SendUeRecvGradArgs& args, const Plan* const& plan) {
  launch_messages(
      call, plan != nullptr ? gpu::workspace_bytes_with_plan(args) : gpu::workspace_bytes(args),
      plan, [&](const auto&... rest) { gpu::send_ue_recv_grad(args, rest...); });
}

}  // namespace backcheck::python::torch
