#include <backcheck/cuda/addmm.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {

template <>
void on_gpu(Call& call, const AddmmArgs& args) {
  launch_with_cublas(call, args, gpu::workspace_bytes(args), gpu::addmm);
}

template <>
void on_gpu(Call& call, const AddmmGradArgs& args) {
  launch_with_cublas(call, args, gpu::workspace_bytes(args), gpu::addmm_grad);
}

}  // namespace backcheck::python::torch
