// V neighbouring elements that move in one load or store.
#pragma once

#include <cstring>

#include "common/numeric.cuh"

namespace backcheck::gpu {

template <class Acc, int V>
struct alignas(sizeof(Acc) * V < 16 ? sizeof(Acc) * V : 16) Values {
  Acc at[V];

  __device__ Acc& operator[](int v) { return at[v]; }
  __device__ const Acc& operator[](int v) const { return at[v]; }

  __device__ static Values filled(Acc value) {
    Values values;
#pragma unroll
    for (int v = 0; v < V; ++v) values[v] = value;
    return values;
  }
};

using Quad = Values<float, 4>;

template <class Acc, int V>
__device__ void add_to(Values<Acc, V>& sums, const Values<Acc, V>& terms) {
#pragma unroll
  for (int v = 0; v < V; ++v) sums[v] += terms[v];
}

template <class Acc, int V>
__device__ void add_scaled(Values<Acc, V>& sums, Acc factor, const Values<Acc, V>& terms) {
#pragma unroll
  for (int v = 0; v < V; ++v) sums[v] = fma(factor, terms[v], sums[v]);
}

template <class Acc, int V>
__device__ Values<Acc, V> scaled(Values<Acc, V> values, Acc factor) {
#pragma unroll
  for (int v = 0; v < V; ++v) values[v] *= factor;
  return values;
}

/// Two values, each rounded to the 16-bit type T, in one word.
template <class T>
__device__ unsigned round_pair(float low, float high) {
  unsigned bits;
  if constexpr (std::is_same_v<T, __half>) {
    const __half2 pair = __floats2half2_rn(low, high);
    memcpy(&bits, &pair, sizeof(bits));
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    memcpy(&bits, &pair, sizeof(bits));
  }
  return bits;
}

/// Holds raw bits until `unpack`, so that 16-bit loads in flight cost half the registers.
template <class T, int V>
class Packet {
 public:
  using Unpacked = Values<Accumulator<T>, V>;

  /// For data that will be read again.
  __device__ static Packet load(const T* from) {
    return Packet(__ldg(reinterpret_cast<const Bits*>(from)));
  }
  /// For data that is read once, and should not push the reused rows out of L2.
  __device__ static Packet load_once(const T* from) {
    return Packet(__ldcs(reinterpret_cast<const Bits*>(from)));
  }
  /// For data that this kernel may write, which the read-only cache must not hold.
  __device__ static Packet load_written(const T* from) {
    return Packet(*reinterpret_cast<const Bits*>(from));
  }
  __device__ static Packet zero() { return Packet(Bits{}); }

  Packet() = default;

  __device__ Unpacked unpack() const {
    T elements[V];
    memcpy(elements, &bits_, sizeof(Bits));
    Unpacked values;
#pragma unroll
    for (int v = 0; v < V; ++v) values[v] = widen(elements[v]);
    return values;
  }

  /// Rounds each value to T.
  __device__ static Packet of(const Unpacked& values) {
    Bits bits;
    if constexpr (sizeof(T) == 2 && V > 1) {
      unsigned pairs[V / 2];
#pragma unroll
      for (int v = 0; v < V; v += 2) pairs[v / 2] = round_pair<T>(values[v], values[v + 1]);
      memcpy(&bits, pairs, sizeof(Bits));
    } else {
      T elements[V];
#pragma unroll
      for (int v = 0; v < V; ++v) elements[v] = static_cast<T>(values[v]);
      memcpy(&bits, elements, sizeof(Bits));
    }
    return Packet(bits);
  }

  __device__ static void store(T* to, const Unpacked& values) {
    __stcs(reinterpret_cast<Bits*>(to), of(values).bits_);
  }

 private:
  static constexpr int kBytes = sizeof(T) * V;
  using Bits = std::conditional_t<
      kBytes == 16, uint4,
      std::conditional_t<kBytes == 8, uint2,
                         std::conditional_t<kBytes == 4, unsigned, unsigned short>>>;
  static_assert(sizeof(Bits) == kBytes);

  __device__ explicit Packet(Bits bits) : bits_(bits) {}

  Bits bits_;
};

/// The address of element (row, 0) from that of (0, 0). Counting in bytes makes it one
/// multiply-add; kMaxWidth keeps a row's bytes within 32 bits.
template <class T>
__device__ T* row_at(T* first_row, int row, int width) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  const unsigned row_bytes = static_cast<unsigned>(width) * sizeof(T);
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first_row) +
                              std::uint64_t{static_cast<unsigned>(row)} * row_bytes);
}

/// Hides how a pointer was made, or the compiler would redo that sum at every use in a loop.
template <class T>
__device__ T* opaque(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// For a rare branch in a hot loop: a plain assignment there makes the compiler copy the register
/// on the common path as well.
template <class Acc>
__device__ void assign_in_place(Acc& target, Acc value) {
  if constexpr (std::is_same_v<Acc, float>) {
    asm volatile("mov.f32 %0, %1;" : "+f"(target) : "f"(value));
  } else {
    target = value;
  }
}

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/// Calls `body(Unit{})` with a plain type of 2, 4, 8 or 16 bytes.
#pragma nv_exec_check_disable
template <class Body>
__host__ __device__ void with_unit(int bytes, Body&& body) {
  switch (bytes) {
    case 16: return body(uint4{});
    case 8: return body(uint2{});
    case 4: return body(unsigned{});
    default: return body(static_cast<unsigned short>(0));
  }
}

/// Whether a type has kernels with packets wider than one element; see `wide_packet`.
template <class T>
inline constexpr bool kHasWidePackets = !std::is_integral_v<T> && sizeof(T) <= 4;

}  // namespace backcheck::gpu
