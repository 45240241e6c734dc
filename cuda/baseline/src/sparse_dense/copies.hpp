// The element-wise kernels around cuSPARSE's.
#pragma once

#include "segments/sorted_edges.hpp"

namespace backcheck::gpu::baseline {

/// `to[i] = from[i]`, where a side with a map is indexed through it. One of the types is float32,
/// or they are equal.
struct Copy {
  const void* from;
  DType from_dtype;
  void* to;
  DType to_dtype;
  std::int64_t count;
  const int* from_map = nullptr;
  const int* to_map = nullptr;

  void operator()(cudaStream_t stream) const;
};

/// Takes the links apart, and returns whether they are in stored order. Waits for the stream.
bool split_links(const SortedEdges& edges, int* columns, int* stored_at, cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
