#include <backcheck/cuda/baseline/cvm.hpp>
#include <backcheck/cuda/cvm.hpp>

#include "common/cuda_binding.hpp"
#include "cvm/family.hpp"

namespace backcheck::properties::cvm {

void bind_cuda(Implementation& implementation) {
  const bool is_tuned = implementation.name == kCuda;
  if (implementation.op == kForward) {
    implementation.prepare = [kernel = is_tuned ? gpu::cvm : gpu::baseline::cvm](const Call& call) {
      return std::bind_front(kernel, forward_args(call), stream_of(call));
    };
    return;
  }
  implementation.prepare = [kernel = is_tuned ? gpu::cvm_grad
                                              : gpu::baseline::cvm_grad](const Call& call) {
    return std::bind_front(kernel, backward_args(call), stream_of(call));
  };
}

}  // namespace backcheck::properties::cvm
