// Stands in where there is no CUDA, and so no plan.
#include <backcheck/core/error.hpp>

#include "plans.hpp"

namespace backcheck::python::on_gpu {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError("this build of backcheck has no CUDA; install it with nvcc on the PATH");
}

}  // namespace

void use_device(int /*ordinal*/) { refuse(); }
Kept plan_graph(const harness::Call& /*call*/, const PlanMemory& /*memory*/) { refuse(); }
Kept plan_pattern(const harness::Call& /*call*/, const PlanMemory& /*memory*/) { refuse(); }
Kept plan_product(const harness::Call& /*call*/, const PlanMemory& /*memory*/) { refuse(); }
Kept blas_context(int /*ordinal*/) { refuse(); }

}  // namespace backcheck::python::on_gpu
