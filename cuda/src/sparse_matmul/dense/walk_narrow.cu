// The planned kernel, with packets of 8 bytes or of one element.
#include "sparse_matmul/dense/walk_launch.cuh"

namespace backcheck::gpu {

void launch_narrow_walk(const Walk& walk, LaunchChain& chain) {
  with_float_type(walk.product.dtype, [&]<class T>(std::type_identity<T>) {
    if (walk.shape.packet == 1) return launch_deep_walk<T, 1>(walk, chain);
    launch_deep_walk<T, kWideBytes / 2 / sizeof(T)>(walk, chain);
  });
}

}  // namespace backcheck::gpu
