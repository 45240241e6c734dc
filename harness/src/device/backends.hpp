#pragma once

#include <backcheck/harness/device.hpp>

namespace backcheck::harness {

/// A planted read goes just past an allocation of this size, into the allocator's padding.
inline constexpr std::size_t kPlantedBytes = 100;

std::unique_ptr<Device> open_cuda_device(int ordinal);

}  // namespace backcheck::harness
