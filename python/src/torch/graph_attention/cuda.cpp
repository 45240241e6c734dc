#include <backcheck/cuda/graph_attention.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {

template <>
void on_gpu(Call& call, const GraphAttentionArgs& args, const Plan* const& plan) {
  launch_messages(
      call, plan != nullptr ? gpu::workspace_bytes_with_plan(args) : gpu::workspace_bytes(args),
      plan, [&](const auto&... rest) { gpu::graph_attention(args, rest...); });
}

template <>
void on_gpu(Call& call, const GraphAttentionGradArgs& args, const Plan* const& plan) {
  launch_messages(
      call, plan != nullptr ? gpu::workspace_bytes_with_plan(args) : gpu::workspace_bytes(args),
      plan, [&](const auto&... rest) { gpu::graph_attention_grad(args, rest...); });
}

}  // namespace backcheck::python::torch
