#include "binding.hpp"

#include <backcheck/core/thor.hpp>

namespace backcheck::python::torch {
namespace {

ThorFactors factors_of(Call& call, Given a, Given gradient, Given g, std::int64_t split_dim) {
  return {call.input("matrix_a", a), call.input("gradient", gradient), call.input("matrix_g", g),
          split_dim};
}

nb::object thor(Given a, Given gradient, Given g, std::int64_t split_dim) {
  Call call("gradient", gradient);
  const ThorFactors factors = factors_of(call, a, gradient, g, split_dim);
  const Output out = call.output(factors.gradient.shape);
  run_anywhere(call, ThorArgs{factors, *out});
  return out.tensor;
}

nb::tuple thor_grad(Given a, Given gradient, Given g, Given out_grad, std::int64_t split_dim,
                    Given wanted) {
  Call call("out_grad", out_grad);
  const ThorFactors f = factors_of(call, a, gradient, g, split_dim);
  const Output a_grad = call.output(f.matrix_a.shape, wants(wanted, 0));
  const Output gradient_grad = call.output(f.gradient.shape, wants(wanted, 1));
  const Output g_grad = call.output(f.matrix_g.shape, wants(wanted, 2));
  run_anywhere(call, ThorGradArgs{f, call.input("out_grad", out_grad), a_grad.view,
                                  gradient_grad.view, g_grad.view});
  return nb::make_tuple(a_grad.tensor, gradient_grad.tensor, g_grad.tensor);
}

}  // namespace

void bind_thor(nb::module_& module) {
  define(module, "update_thor_gradient", thor);
  define(module, "update_thor_gradient_grad", thor_grad);
}

}  // namespace backcheck::python::torch
