#include <backcheck/cuda/baseline/thor.hpp>
#include <backcheck/cuda/thor.hpp>

#include "common/cuda_binding.hpp"
#include "thor/family.hpp"

namespace backcheck::properties::thor {

void bind_cuda(Implementation& implementation) {
  namespace baseline = gpu::baseline;
  const bool is_forward = implementation.op == kForward;
  if (implementation.name == kCuda) {
    is_forward
        ? bind_blas(implementation, forward_args, gpu::workspace_bytes, gpu::update_thor_gradient)
        : bind_blas(implementation, backward_args, gpu::workspace_bytes,
                    gpu::update_thor_gradient_grad);
  } else {
    is_forward ? bind_blas(implementation, forward_args, baseline::workspace_bytes,
                           baseline::update_thor_gradient)
               : bind_blas(implementation, backward_args, baseline::workspace_bytes,
                           baseline::update_thor_gradient_grad);
  }
}

}  // namespace backcheck::properties::thor
