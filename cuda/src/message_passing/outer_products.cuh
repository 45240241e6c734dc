// What the kernels share whose message is [C, 1] times [1, L], for a short L such as the number of
// spherical harmonics.
//
// A lane holds a packet of channels and all of L, which is a compile-time constant. So its part of
// a message is L whole packets in a row, and each element's two factors are in registers.
#pragma once

#include <utility>

#include "message_passing/launchers.hpp"
#include "message_passing/message.cuh"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {

/// Calls `body.operator()<T, L>()` for a type with wide packets and one of kOuterLengths.
template <class Body>
void with_outer_length(DType dtype, int length, const Body& body) {
  with_float_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (kHasWidePackets<T>) {
      [&]<std::size_t... i>(std::index_sequence<i...>) {
        ((length == kOuterLengths[i] ? body.template operator()<T, kOuterLengths[i]>() : void()),
         ...);
      }(std::make_index_sequence<kOuterLengths.size()>());
    }
  });
}

template <int L, class T>
__device__ void load_factors(T (&factors)[L], const T* y, int edge) {
  const T* from = row_at(y, edge, L);
#pragma unroll
  for (int l = 0; l < L; ++l) factors[l] = __ldg(from + l);
}

}  // namespace backcheck::gpu
