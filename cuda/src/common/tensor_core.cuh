// The m16n8k16 tensor-core product of 16-bit operands, summed in float32. The whole warp must call.
//
// With g = lane / 4 and t = 2 * (lane % 4), a lane's registers hold these pairs of elements:
//   a   (g, t), (g + 8, t), (g, t + 8), (g + 8, t + 8), each with the next column
//   b   (t, g), (t + 8, g), each with the next row
//   c   (g, t), (g, t + 1), (g + 8, t), (g + 8, t + 1), as single floats
#pragma once

#include "common/async_copy.cuh"
#include "common/numeric.cuh"

namespace backcheck::gpu {

/// Loads four 8x8 matrices. Lane l names row l % 8 of matrix l / 8, as 16 aligned bytes of shared
/// memory, and gets (g, t) and (g, t + 1) of each matrix, or of its transpose.
template <bool kTransposed>
__device__ void load_matrices(unsigned (&to)[4], const void* row) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

/// c += a b
template <class T>
__device__ void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (std::is_same_v<T, __half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

}  // namespace backcheck::gpu
