#pragma once

#include <cstddef>

namespace backcheck::gpu {

/// Device memory that the caller owns, at any alignment and with any contents.
struct DeviceBytes {
  void* data = nullptr;
  std::size_t size = 0;
};

/// The scratch that a `validate` call needs.
inline constexpr std::size_t kValidateBytes = 512;

/// What a plan needs: `storage` for as long as it is used, `scratch` only while it is built.
struct PlanBytes {
  std::size_t storage = 0;
  std::size_t scratch = 0;
};

}  // namespace backcheck::gpu
