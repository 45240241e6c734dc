#pragma once

#include "common/status.hpp"

namespace backcheck::gpu {

inline int current_device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check_status(cudaGetDevice(&device), "cudaGetDevice");
  check_status(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

/// What the driver takes of a multiprocessor's shared memory for each block.
inline constexpr int kReservedSharedBytes = 1024;

/// Always give a kernel the same value, so that threads which launch at once cannot lower it.
template <class Kernel>
void allow_shared_bytes(Kernel* kernel, int bytes) {
  check_status(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
               "asking for shared memory");
}

/// Lets a kernel take up to the 99 KiB of shared memory that every card from sm_80 on allows.
template <int kBytes, class Kernel>
void allow_shared_bytes(Kernel* kernel) {
  static_assert(kBytes <= 99 << 10);
  if constexpr (kBytes > 48 << 10) allow_shared_bytes(kernel, kBytes);
}

}  // namespace backcheck::gpu
