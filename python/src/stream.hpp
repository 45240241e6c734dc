// What a function's caller needs of the stream that the harness gives it.
#pragma once

#include <cstddef>
#include <span>

namespace backcheck::python {

// Both return when the stream has run dry, and throw DeviceError.
void wait_for(void* stream);
void upload(void* to, std::span<const std::byte> from, void* stream);

}  // namespace backcheck::python
