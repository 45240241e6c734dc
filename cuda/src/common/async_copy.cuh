// Copies from global to shared memory that pass through no register.
#pragma once

namespace backcheck::gpu {

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Copies 16 aligned bytes, or writes 16 zeros and reads nothing.
__device__ inline void copy_async(void* shared, const void* global, bool reads = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
               "l"(global), "r"(reads ? 16 : 0)
               : "memory");
}

/// As `copy_async`, for data that is read once and should leave the cache first.
__device__ inline void copy_once_async(void* shared, const void* global) {
  unsigned long long policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile(
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
      "l"(global), "l"(policy)
      : "memory");
}

/// As `copy_async`, for 4 or 8 aligned bytes.
template <int kBytes>
__device__ void copy_narrow_async(void* shared, const void* global, bool reads) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(shared)),
               "l"(global), "n"(kBytes), "r"(reads ? kBytes : 0)
               : "memory");
}

/// Closes a group of this thread's copies.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but this thread's last kPending groups. Other threads' copies need a barrier too.
template <int kPending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace backcheck::gpu
