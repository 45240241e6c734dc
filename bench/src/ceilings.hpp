// The rates from which a workload's floor follows, measured in the same run.
#pragma once

#include <backcheck/harness/device.hpp>

#include "workload.hpp"

namespace backcheck::bench {

/// Counts bytes read and bytes written.
double copy_gb_per_s(Device& device, DeviceKind kind);

/// Of cuBLAS's product of two large square matrices; nothing if its result is wrong.
std::optional<double> gemm_tflops(const Registry& registry, Device& device, DType dtype);

}  // namespace backcheck::bench
