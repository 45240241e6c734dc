#include <backcheck/reference/addmm.hpp>
#include <backcheck/reference/kernels.hpp>

#include "working.hpp"

namespace backcheck::reference {

template <>
void run(const AddmmArgs& args) {
  check(args);
  with_working_lift(args.out.dtype, [&](const auto& lift) {
    store(Addmm(args.product, lift).out(lifted(args.product.input, lift)), args.out);
  });
}

template <>
void run(const AddmmGradArgs& args) {
  check(args);
  with_working_lift(args.out_grad.dtype, [&](const auto& lift) {
    const Addmm addmm(args.product, lift);
    const auto out_grad = lifted(args.out_grad, lift);
    if (args.input_grad) store(addmm.input_grad(out_grad), *args.input_grad);
    if (args.x_grad) store(addmm.x_grad(out_grad), *args.x_grad);
    if (args.y_grad) store(addmm.y_grad(out_grad), *args.y_grad);
  });
}

}  // namespace backcheck::reference
