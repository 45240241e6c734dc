#include "binding.hpp"

#include <backcheck/core/cvm.hpp>

namespace backcheck::python::torch {
namespace {

nb::object cvm(Given x, Given /*counts*/, bool use_cvm, Given /*lod*/) {
  Call call("x", x);
  const TensorView rows = call.input("x", x);
  const Output out = call.output(cvm_out_shape(rows, use_cvm));
  run_anywhere(call, CvmArgs{rows, use_cvm, *out});
  return out.tensor;
}

nb::tuple cvm_grad(Given /*x*/, Given out_grad, Given counts, bool use_cvm, Given lod,
                   Given /*wanted*/) {
  Call call("out_grad", out_grad);
  const TensorView rows = call.input("out_grad", out_grad);
  const Output x_grad = call.output(cvm_x_shape(rows, use_cvm));
  run_anywhere(call, CvmGradArgs{call.input("cvm", counts), rows, call.input_or_none("lod", lod),
                                 use_cvm, *x_grad});
  return nb::make_tuple(x_grad.tensor);
}

}  // namespace

void bind_cvm(nb::module_& module) {
  define(module, "cvm", cvm);
  define(module, "cvm_grad", cvm_grad);
}

}  // namespace backcheck::python::torch
