#include <backcheck/reference/kernels.hpp>
#include <backcheck/reference/thor.hpp>

#include "working.hpp"

namespace backcheck::reference {

template <>
void run(const ThorArgs& args) {
  check(args);
  with_working_lift(args.out.dtype,
                    [&](const auto& lift) { store(Thor(args.factors, lift).out(), args.out); });
}

template <>
void run(const ThorGradArgs& args) {
  check(args);
  with_working_lift(args.out_grad.dtype, [&](const auto& lift) {
    const Thor thor(args.factors, lift);
    const auto out_grad = lifted(args.out_grad, lift);
    if (args.matrix_a_grad) store(thor.matrix_a_grad(out_grad), *args.matrix_a_grad);
    if (args.gradient_grad) store(thor.gradient_grad(out_grad), *args.gradient_grad);
    if (args.matrix_g_grad) store(thor.matrix_g_grad(out_grad), *args.matrix_g_grad);
  });
}

}  // namespace backcheck::reference
