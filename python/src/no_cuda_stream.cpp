// Stands in where there is no CUDA, and so no stream.
#include <backcheck/core/error.hpp>

#include "stream.hpp"

namespace backcheck::python {

void wait_for(void* /*stream*/) { throw DeviceError("this build has no CUDA"); }

void upload(void* /*to*/, std::span<const std::byte> /*from*/, void* stream) { wait_for(stream); }

}  // namespace backcheck::python
