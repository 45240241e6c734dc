// What the walk hands to its terms.
#pragma once

#include "common/packet.cuh"
#include "walk/walk.hpp"

namespace backcheck::gpu {

__device__ inline int in_octet() { return threadIdx.x % kOctet; }

__device__ inline int in_group(const WalkShape& shape) {
  return threadIdx.x & ((1 << shape.group_lanes_log2()) - 1);
}

struct WalkedRow {
  int index;
  int entries;
  bool has_entries;  ///< for this group
};

/// Eight entries of a row. Each lane of an octet holds one.
struct Chunk {
  unsigned neighbor;
  unsigned stored_at;
  unsigned position;
  int left;  ///< the row's entries from the chunk's first on; the same in all of a group's lanes
  unsigned rank;  ///< in its neighbour's masks; see winners.hpp

  __device__ bool has_entry() const { return in_octet() < left; }

  /// This lane's entry's, or 0 if it has none.
  template <class T>
  __device__ T weight(const Product& product) const {
    return has_entry() ? static_cast<const T*>(product.weights)[stored_at] : static_cast<T>(0.0F);
  }

  /// What the lane that holds entry `u` has in `value`. The whole warp must call.
  template <class Value>
  __device__ static Value of_entry(int u, Value value) {
    return __shfl_sync(kFullWarp, value, u, kOctet);
  }
};

/// A lane's P packets of V elements in one tile of columns.
template <class T, int V, int P>
struct LaneColumns {
  using Row = Packet<T, V>;
  static constexpr int kStride = kOctet * V;

  int tile;
  int first;
  int width;
  bool inside[P];

  __device__ LaneColumns(const Walk& walk, int tile) : tile(tile), width(walk.product.width) {
    const int slice = (tile << walk.shape.slices_log2) + in_group(walk.shape) / kOctet;
    first = slice * P * kStride + in_octet() * V;
#pragma unroll
    for (int p = 0; p < P; ++p) inside[p] = first + p * kStride < width;
  }

  __device__ const T* in(const void* matrix) const {
    return opaque(static_cast<const T*>(matrix) + first);
  }

  /// `columns` is from `in`. What does not exist is 0.
  __device__ void gather(Row (&to)[P], const T* columns, int row, bool exists) const {
    const T* from = row_at(columns, row, width);
#pragma unroll
    for (int p = 0; p < P; ++p) {
      to[p] = inside[p] && exists ? Row::load(from + p * kStride) : Row::zero();
    }
  }

  __device__ Row own(const Product& product, int row, int p, bool exists) const {
    const T* from = row_at(static_cast<const T*>(product.own) + first, row, width);
    return inside[p] && exists ? Row::load_once(from + p * kStride) : Row::zero();
  }
};

}  // namespace backcheck::gpu
