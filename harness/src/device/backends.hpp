#pragma once

#include <backcheck/harness/device.hpp>

namespace backcheck::harness {

std::unique_ptr<Device> open_cuda_device(int ordinal);

}  // namespace backcheck::harness
