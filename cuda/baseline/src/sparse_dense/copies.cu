#include "../cusparse.hpp"
#include "common/numeric.cuh"
#include "common/sizes.hpp"
#include "copies.hpp"

namespace backcheck::gpu::baseline {
namespace {

constexpr int kThreads = 256;

template <class From, class To>
__global__ void copy_elements(const From* __restrict__ from, To* __restrict__ to, Copy copy) {
#pragma unroll 4
  for (auto i = thread_in_grid(); i < copy.count; i += threads_in_grid()) {
    to[copy.to_map != nullptr ? __ldg(copy.to_map + i) : i] =
        static_cast<To>(from[copy.from_map != nullptr ? __ldg(copy.from_map + i) : i]);
  }
}

template <class From, class To>
void launch(const Copy& copy, cudaStream_t stream) {
  copy_elements<<<grid_for(copy.count, 4 * kThreads), kThreads, 0, stream>>>(
      static_cast<const From*>(copy.from), static_cast<To*>(copy.to), copy);
  check_launch("copy_elements");
}

__global__ void take_links_apart(SortedEdges edges, int* columns, int* stored_at, int* moved) {
  for (auto i = thread_in_grid(); i < edges.edge_count; i += threads_in_grid()) {
    columns[i] = edges.links[i].neighbor;
    stored_at[i] = edges.links[i].edge;
    if (stored_at[i] != i) *moved = 1;
  }
}

}  // namespace

void Copy::operator()(cudaStream_t stream) const {
  const DType other = from_dtype == DType::float32 ? to_dtype : from_dtype;
  with_storage_type(other, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) == 2) {
      if (from_dtype == DType::float32) return launch<float, T>(*this, stream);
      if (to_dtype == DType::float32) return launch<T, float>(*this, stream);
    }
    if constexpr (!std::is_integral_v<T>) launch<T, T>(*this, stream);
  });
}

bool split_links(const SortedEdges& edges, int* columns, int* stored_at, cudaStream_t stream) {
  const DeviceBuffer moved(sizeof(int));
  fill_bytes(moved.data(), 0, sizeof(int), stream);
  take_links_apart<<<grid_for(edges.edge_count, kThreads), kThreads, 0, stream>>>(
      edges, columns, stored_at, moved.data<int>());
  check_launch("take_links_apart");
  return read_back<int>(moved.data(), 0, stream) == 0;
}

}  // namespace backcheck::gpu::baseline
