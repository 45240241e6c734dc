// PyTorch's tensors, read through Python. Nothing here is built against PyTorch, so one wheel
// serves every release of it. A tensor costs about half a microsecond.
#pragma once

#include <cstdint>

#include <nanobind/nanobind.h>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck::python::torch {

namespace nb = nanobind;

inline constexpr int kHost = -1;

/// A name that Python looks up without hashing it again.
nb::object interned(const char* text);

bool is_tensor(nb::handle object);
/// The GPU's ordinal, or kHost.
int device_of(nb::handle tensor);
/// These throw InvalidArgument, with no argument's name.
DType dtype_of(nb::handle tensor);
Shape shape_from(nb::handle sizes);
Shape shape_of(nb::handle tensor);

void* data_of(nb::handle tensor);
/// The count of changes in place.
std::int64_t version_of(nb::handle tensor);
nb::object contiguous(nb::handle tensor);
/// `device` is kHost or the current one.
nb::object new_empty(int device, const Shape& shape, DType dtype);
nb::object new_bytes(int device, std::size_t count);

int current_device();
void* current_stream(int device);

/// How a call reaches its kernel.
enum class Route : std::uint8_t {
  dispatcher,  ///< something traces or transforms it, or a tensor is more than its memory
  direct,
  autograd,  ///< direct, inside an autograd.Function
};
Route route_of(const nb::tuple& arguments);

}  // namespace backcheck::python::torch
