#include "addmm/tall_tensor_cores.cuh"

namespace backcheck::gpu::affine {

int launch_float16_pass(const TallPass& pass, cudaStream_t stream) {
  return launch_tensor_cores<__half, false>(pass, stream);
}

int launch_float16_forward(const TallPass& pass, cudaStream_t stream) {
  return launch_tensor_cores<__half, true>(pass, stream);
}

}  // namespace backcheck::gpu::affine
