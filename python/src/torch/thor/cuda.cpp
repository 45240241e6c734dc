#include <backcheck/cuda/thor.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {

template <>
void on_gpu(Call& call, const ThorArgs& args) {
  launch_with_cublas(call, args, gpu::workspace_bytes(args), gpu::update_thor_gradient);
}

template <>
void on_gpu(Call& call, const ThorGradArgs& args) {
  launch_with_cublas(call, args, gpu::workspace_bytes(args), gpu::update_thor_gradient_grad);
}

}  // namespace backcheck::python::torch
