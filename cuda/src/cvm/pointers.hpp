#pragma once

#include <backcheck/core/cvm.hpp>
#include <backcheck/core/detail/checks.hpp>

namespace backcheck::gpu {

inline void require_pointers(const CvmArgs& args) {
  detail::require_data("x", args.x);
  detail::require_data("out", args.out);
}

inline void require_pointers(const CvmGradArgs& args) {
  detail::require_data("cvm", args.cvm);
  detail::require_data("out_grad", args.out_grad);
  detail::require_data("lod", args.lod);
  detail::require_data("x_grad", args.x_grad);
}

}  // namespace backcheck::gpu
