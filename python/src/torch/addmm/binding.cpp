#include "binding.hpp"

#include <backcheck/core/addmm.hpp>

namespace backcheck::python::torch {
namespace {

AffineProduct product_of(Call& call, Given input, Given x, Given y, double alpha, double beta) {
  return {call.input("input", input), call.input("x", x), call.input("y", y), alpha, beta};
}

nb::object addmm(Given input, Given x, Given y, double alpha, double beta) {
  Call call("x", x);
  const AffineProduct product = product_of(call, input, x, y, alpha, beta);
  const Output out = call.output(out_shape(product));
  run_anywhere(call, AddmmArgs{product, *out});
  return out.tensor;
}

nb::tuple addmm_grad(Given input, Given x, Given y, Given out_grad, double alpha, double beta,
                     Given wanted) {
  Call call("out_grad", out_grad);
  const AffineProduct p = product_of(call, input, x, y, alpha, beta);
  const Output input_grad = call.output(p.input.shape, wants(wanted, 0));
  const Output x_grad = call.output(p.x.shape, wants(wanted, 1));
  const Output y_grad = call.output(p.y.shape, wants(wanted, 2));
  run_anywhere(call, AddmmGradArgs{p, call.input("out_grad", out_grad), input_grad.view,
                                   x_grad.view, y_grad.view});
  return nb::make_tuple(input_grad.tensor, x_grad.tensor, y_grad.tensor);
}

}  // namespace

void bind_addmm(nb::module_& module) {
  define(module, "addmm", addmm);
  define(module, "addmm_grad", addmm_grad);
}

}  // namespace backcheck::python::torch
