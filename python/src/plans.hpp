// What backcheck.torch keeps from call to call.
#pragma once

#include <any>
#include <functional>

#include <backcheck/core/sparse.hpp>
#include <backcheck/harness/implementation.hpp>

namespace backcheck::python {

/// Returns this many bytes of device memory, which the caller keeps alive.
using Allocate = std::function<void*(std::size_t)>;

struct Kept {
  std::any made{};           ///< for Call::kept; empty on the CPU, whose kernels take no plan
  std::int64_t entries = 0;  ///< of a product of two sparse matrices
};

struct PlanMemory {
  Allocate storage;  ///< for as long as the plan is used
  Allocate scratch;
};

/// These work on the current device, check the indices, and wait for the call's stream.
namespace on_gpu {

void use_device(int ordinal);
Kept plan_graph(const harness::Call& call, const PlanMemory& memory);
Kept plan_pattern(const harness::Call& call, const PlanMemory& memory);
Kept plan_product(const harness::Call& call, const PlanMemory& memory);
/// The device's one context, which lasts as long as the process.
Kept blas_context(int ordinal);

}  // namespace on_gpu

/// The pattern of the sparse argument `name`, in whichever format the call has it.
SparsePattern pattern_in(const harness::Call& call, const std::string& name);
/// `src_rows` or `dst_rows`.
std::int64_t rows_in(const harness::Call& call, const std::string& name);

}  // namespace backcheck::python
