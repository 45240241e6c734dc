#include "addmm/tall_tensor_cores.cuh"

namespace backcheck::gpu::affine {

int launch_bfloat16_pass(const TallPass& pass, cudaStream_t stream) {
  return launch_tensor_cores<__nv_bfloat16, false>(pass, stream);
}

int launch_bfloat16_forward(const TallPass& pass, cudaStream_t stream) {
  return launch_tensor_cores<__nv_bfloat16, true>(pass, stream);
}

}  // namespace backcheck::gpu::affine
