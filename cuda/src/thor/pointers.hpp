#pragma once

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/thor.hpp>

namespace backcheck::gpu {

inline void require_pointers(const ThorFactors& factors) {
  detail::require_data("matrix_a", factors.matrix_a);
  detail::require_data("gradient", factors.gradient);
  detail::require_data("matrix_g", factors.matrix_g);
}

inline void require_pointers(const ThorArgs& args) {
  require_pointers(args.factors);
  detail::require_data("out", args.out);
}

inline void require_pointers(const ThorGradArgs& args) {
  require_pointers(args.factors);
  detail::require_data("out_grad", args.out_grad);
  detail::require_data("matrix_a_grad", args.matrix_a_grad);
  detail::require_data("gradient_grad", args.gradient_grad);
  detail::require_data("matrix_g_grad", args.matrix_g_grad);
}

}  // namespace backcheck::gpu
