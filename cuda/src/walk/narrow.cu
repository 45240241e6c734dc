// The planned kernel, with packets of 8 or 4 bytes, or of one element.
#include "walk/launch.cuh"

namespace backcheck::gpu {
namespace {

template <class T, int V>
void launch_with_packet(const Walk& walk, LaunchChain& chain) {
  if constexpr (sizeof(T) <= 4) {
    constexpr int P = walk_tuning::narrow_lane_packets(V);
    if (walk.shape.is_lean) return launch_walk<T, V, P, true>(walk, chain);
  }
  launch_deep_walk<T, V>(walk, chain);
}

}  // namespace

void launch_narrow_walk(const Walk& walk, LaunchChain& chain) {
  with_float_type(walk.product.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) == 2) {
      if (walk.shape.packet == 4) return launch_with_packet<T, 4>(walk, chain);
    }
    if constexpr (sizeof(T) <= 4) {
      if (walk.shape.packet == 2) return launch_with_packet<T, 2>(walk, chain);
    }
    launch_with_packet<T, 1>(walk, chain);
  });
}

}  // namespace backcheck::gpu
