#include <backcheck/cuda/cvm.hpp>

#include "on_gpu.hpp"

namespace backcheck::python::torch {

template <>
void on_gpu(Call& call, const CvmArgs& args) {
  gpu::cvm(args, enter(call));
}

template <>
void on_gpu(Call& call, const CvmGradArgs& args) {
  gpu::cvm_grad(args, enter(call));
}

}  // namespace backcheck::python::torch
