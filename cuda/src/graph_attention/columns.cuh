// One lane's columns of a tensor [rows, H, width].
#pragma once

#include "common/packet.cuh"
#include "graph_attention/dispatch.hpp"

namespace backcheck::gpu::attention {

/// A load that stays where it is written. The compiler puts one of read-only data off until its
/// use, to save registers, and a batch's gathers would then wait for each other.
template <class Loaded>
__device__ Loaded gather(const void* from) {
  constexpr int kBytes = sizeof(Loaded) < kWideBytes ? sizeof(Loaded) : kWideBytes;
  using Unit = std::conditional_t<kBytes == 16, uint4,
                                  std::conditional_t<kBytes == 4, unsigned, unsigned short>>;
  using Part = std::conditional_t<kBytes == 8, uint2, Unit>;
  Part parts[sizeof(Loaded) / kBytes];
#pragma unroll
  for (int i = 0; i < sizeof(Loaded) / kBytes; ++i) {
    parts[i] = __ldca(static_cast<const Part*>(from) + i);
  }
  Loaded loaded;
  memcpy(static_cast<void*>(&loaded), parts, sizeof(Loaded));
  return loaded;
}

struct HeadShape {
  int heads;
  int width;
  bool is_packed;
};

/// One or two packets, far enough apart that neighbouring lanes hold neighbouring ones. Unless
/// kPacked, they may be cut short or out of alignment, and a head may have several tiles.
template <class T, bool kPacked>
class Columns {
  static constexpr int kLength = kWideBytes / sizeof(T);
  using Wide = Packet<T, kLength>;

 public:
  using Acc = Accumulator<T>;
  static constexpr int kCount = lane_elements(sizeof(T));
  static constexpr int kPackets = kCount / kLength;
  using Row = Values<Acc, kCount>;

  struct Packets {
    Wide at[kPackets];

    __device__ Row unpack() const {
      Row row;
#pragma unroll
      for (int p = 0; p < kPackets; ++p) put(row, p, at[p].unpack());
      return row;
    }
  };
  struct Elements {
    Row row;

    __device__ Row unpack() const { return row; }
  };
  /// Columns past the head's end hold anything if kPacked, and else 0.
  using Loaded = std::conditional_t<kPacked, Packets, Elements>;

  __device__ Columns(const HeadShape& shape, const Lane& lane, int head_lanes_log2, int column_tile)
      : stride_(shape.heads * shape.width), is_packed_(shape.is_packed) {
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      const int place = (kPacked ? 0 : column_tile) * kPackets + p;
      const int column = ((place << head_lanes_log2) + lane.in_head) * kLength;
      left_[p] = lane.has_head ? shape.width - column : 0;
      offset_[p] = left_[p] > 0 ? lane.head * shape.width + column : 0;
    }
  }

  __device__ Loaded load(const T* tensor, int row) const {
    Loaded loaded;
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      const T* from = row_at(tensor + offset_[p], row, stride_);
      if constexpr (kPacked) {
        loaded.at[p] = gather<Wide>(from);
      } else if (is_packed_) {
        put(loaded.row, p, (left_[p] > 0 ? gather<Wide>(from) : Wide::zero()).unpack());
      } else {
#pragma unroll
        for (int i = 0; i < kLength; ++i) {
          loaded.row[p * kLength + i] = i < left_[p] ? widen(__ldg(from + i)) : Acc{0};
        }
      }
    }
    return loaded;
  }

  __device__ void request(const T* tensor, int row) const {
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      if (left_[p] > 0) prefetch(row_at(tensor + offset_[p], row, stride_));
    }
  }

  __device__ void store(T* tensor, int row, const Row& values) const {
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      T* to = row_at(tensor + offset_[p], row, stride_);
      typename Wide::Unpacked part;
#pragma unroll
      for (int i = 0; i < kLength; ++i) part[i] = values[p * kLength + i];
      if (kPacked || is_packed_) {
        if (left_[p] > 0) Wide::store(to, part);
      } else {
#pragma unroll
        for (int i = 0; i < kLength; ++i) {
          if (i < left_[p]) to[i] = static_cast<T>(part[i]);
        }
      }
    }
  }

  /// This lane's part of the sum of a * b over the head. One of them is 0 where loads give 0.
  __device__ Acc dot(const Row& a, const Row& b) const {
    Acc sum = 0;
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      Acc longer = sum;
#pragma unroll
      for (int i = p * kLength; i < (p + 1) * kLength; ++i) longer = fma(a[i], b[i], longer);
      if (left_[p] > 0) sum = longer;
    }
    return sum;
  }

  /// The place of element i in a row of all heads, or -1 past the head's end.
  __device__ int column_of(int i) const {
    return i % kLength < left_[i / kLength] ? static_cast<int>(offset_[i / kLength]) + i % kLength
                                            : -1;
  }

 private:
  __device__ static void put(Row& row, int packet, const typename Wide::Unpacked& part) {
#pragma unroll
    for (int i = 0; i < kLength; ++i) row[packet * kLength + i] = part[i];
  }

  int stride_;
  bool is_packed_;
  int left_[kPackets];  ///< columns from the packet's first to the head's end
  unsigned offset_[kPackets];
};

/// For a width of 1. Every lane of the head loads that column, and its first lane stores it.
template <class T>
class SingleColumn {
 public:
  using Acc = Accumulator<T>;
  static constexpr int kCount = 1;
  using Row = Values<Acc, 1>;

  struct Loaded {
    T element;

    __device__ Row unpack() const { return {{widen(element)}}; }
  };

  __device__ SingleColumn(const HeadShape& shape, const Lane& lane, int /*head_lanes_log2*/,
                          int /*column_tile*/)
      : heads_(shape.heads),
        head_(lane.head),
        stores_(lane.has_head && lane.in_head == 0 && lane.starts_head) {}

  __device__ Loaded load(const T* tensor, int row) const { return {gather<T>(at(tensor, row))}; }
  __device__ void request(const T* tensor, int row) const { prefetch(at(tensor, row)); }
  __device__ void store(T* tensor, int row, const Row& values) const {
    if (stores_) *at(tensor, row) = static_cast<T>(values[0]);
  }
  __device__ Acc dot(const Row& a, const Row& b) const { return a[0] * b[0]; }
  __device__ int column_of(int /*i*/) const { return stores_ ? static_cast<int>(head_) : -1; }

  template <class Element>
  __device__ Element* at(Element* tensor, int row) const {
    return row_at(tensor + head_, row, heads_);
  }
  __device__ bool stores() const { return stores_; }

 private:
  int heads_;
  unsigned head_;
  bool stores_;
};

/// The columns that a lane has in its own tile.
template <class Held>
__device__ Held own_columns(const HeadShape& shape, const Tiling& tiling, const Lane& lane) {
  return {shape, lane, tiling.head_lanes_log2, lane.tile % tiling.tiles_per_head};
}

}  // namespace backcheck::gpu::attention
