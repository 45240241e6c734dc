// Reading and writing the table of winners.hpp.
#pragma once

#include "walk/product.hpp"
#include "walk/winners.hpp"
#include "walk/words.cuh"

namespace backcheck::gpu {

__device__ inline bool is_masked(const Product& product, int entries) {
  return product.masks_short_rows && entries <= kMostMaskedEntries;
}

__device__ inline unsigned first_mask_plane(const Product& product) {
  return product.ties == Ties::split ? 1 : 0;
}

/// In a masked row's first plane.
__device__ inline std::uint8_t* planes_of(const Product& product, int row, int column) {
  std::uint8_t* const first = opaque(reinterpret_cast<std::uint8_t*>(product.winners) + column);
  return row_at(first, row, product.width * sizeof(unsigned));
}

/// The bytes of V neighbouring columns in one plane.
template <int V>
struct PlaneBytes {
  using Bits = std::conditional_t<
      V == 8, uint2,
      std::conditional_t<V == 4, unsigned,
                         std::conditional_t<V == 2, unsigned short, std::uint8_t>>>;
  static constexpr int kWords = (V + 3) / 4;

  unsigned words[kWords] = {};

  /// Zeros unless it `exists`.
  __device__ static PlaneBytes load(const std::uint8_t* from, bool exists) {
    const Bits bits = exists ? *reinterpret_cast<const Bits*>(from) : Bits{};
    if constexpr (V == 8) {
      return {{bits.x, bits.y}};
    } else {
      return {{bits}};
    }
  }

  __device__ static void store(std::uint8_t* to, auto byte_of) {
    std::uint8_t bytes[V];
#pragma unroll
    for (int v = 0; v < V; ++v) bytes[v] = byte_of(v);
    Bits bits;
    memcpy(&bits, bytes, V);
    *reinterpret_cast<Bits*>(to) = bits;
  }

  __device__ unsigned byte(int v) const { return words[v / 4] >> v % 4 * 8 & 0xff; }

  /// Whether a byte that has `bit` is over 1 in `counts`.
  __device__ bool is_shared(unsigned bit, const PlaneBytes& counts) const {
    unsigned any = 0;
#pragma unroll
    for (int i = 0; i < kWords; ++i) any |= (words[i] >> bit & 0x01010101) * 0xfe & counts.words[i];
    return any != 0;
  }

  /// All ones in each element whose byte has `bit`. One instruction spreads a byte's top bit.
  template <class T>
  __device__ Words<T, V> where(unsigned bit) const {
    return Words<T, V>::each([&](int i) {
      const int element = i * Words<T, V>::kPerWord;
      const unsigned signs = (sizeof(T) == 4 ? 0x8888 : 0x9988) + 0x1111 * (element % 4);
      unsigned word;
      asm("prmt.b32 %0, %1, 0, %2;"
          : "=r"(word)
          : "r"(words[element / 4] << (7 - bit)), "r"(signs));
      return word;
    });
  }
};

/// `winners` has a bit for each entry if the row is masked, and else the table's words.
template <int V>
__device__ void store_winners(const Product& product, int row, int column, int entries,
                              const Values<unsigned, V>& winners) {
  if (!is_masked(product, entries)) {
    *reinterpret_cast<Values<unsigned, V>*>(row_at(product.winners + column, row, product.width)) =
        winners;
    return;
  }
  std::uint8_t* const planes = planes_of(product, row, column);
  if (product.ties == Ties::split && entries > 0) {
    PlaneBytes<V>::store(planes, [&](int v) { return __popc(winners[v]); });
  }
#pragma unroll
  for (int plane = 0; plane * 8 < kMostMaskedEntries; ++plane) {
    if (plane * 8 >= entries) break;
    PlaneBytes<V>::store(planes + (first_mask_plane(product) + plane) * product.width,
                         [&](int v) { return winners[v] >> plane * 8; });
  }
}

}  // namespace backcheck::gpu
