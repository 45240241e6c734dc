#include <backcheck/cuda/addmm.hpp>
#include <backcheck/cuda/baseline/addmm.hpp>

#include "addmm/family.hpp"
#include "common/cuda_binding.hpp"

namespace backcheck::properties::addmm {

void bind_cuda(Implementation& implementation) {
  namespace baseline = gpu::baseline;
  const bool is_forward = implementation.op == kForward;
  if (implementation.name == kCuda) {
    is_forward ? bind_blas(implementation, forward_args, gpu::workspace_bytes, gpu::addmm)
               : bind_blas(implementation, backward_args, gpu::workspace_bytes, gpu::addmm_grad);
  } else {
    is_forward
        ? bind_blas(implementation, forward_args, baseline::workspace_bytes, baseline::addmm)
        : bind_blas(implementation, backward_args, baseline::workspace_bytes, baseline::addmm_grad);
  }
}

}  // namespace backcheck::properties::addmm
