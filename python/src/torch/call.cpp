#include "call.hpp"

#include <string>

#include <backcheck/core/error.hpp>

namespace backcheck::python::torch {
namespace {

/// Returns `read()`, and puts the argument's name before what that throws.
template <class Read>
auto naming(std::string_view name, const Read& read) {
  try {
    return read();
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(std::string(name) + ": " + error.what());
  }
}

void require_tensor(std::string_view name, nb::handle tensor) {
  if (!is_tensor(tensor)) {
    throw InvalidArgument(name, "a tensor", nb::type_name(tensor.type()).c_str());
  }
}

int checked_device(std::string_view name, nb::handle tensor) {
  require_tensor(name, tensor);
  return device_of(tensor);
}

}  // namespace

Call::Call(std::string_view name, nb::handle first)
    : device_(checked_device(name, first)), dtype_(naming(name, [&] { return dtype_of(first); })) {
  held_.reserve(Shape::kMaxRank);
  if (device_ == kHost) return;
  stream_ = current_stream(device_);
  if (device_ == current_device()) return;
  device_guard_ = nb::module_::import_("torch.cuda").attr("device")(device_);
  device_guard_.attr("__enter__")();
}

Call::~Call() {
  if (!device_guard_) return;
  try {
    device_guard_.attr("__exit__")(nb::none(), nb::none(), nb::none());
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(device_guard_);
  }
}

TensorView Call::input(std::string_view name, nb::handle tensor) {
  if (nb::isinstance<nb::tuple>(tensor)) {
    const Shape shape = shape_from(tensor);
    if (device_ != kHost) return {nullptr, dtype_, shape};
    // The references read every operand.
    return {data_of(held_.emplace_back(new_empty(kHost, shape, dtype_).attr("zero_")())), dtype_,
            shape};
  }
  require_tensor(name, tensor);
  return naming(name, [&] {
    return TensorView{data_of(held_.emplace_back(contiguous(tensor))), dtype_of(tensor),
                      shape_of(tensor)};
  });
}

std::optional<TensorView> Call::input_or_none(std::string_view name, nb::handle tensor) {
  if (tensor.is_none()) return {};
  return input(name, tensor);
}

SparsePattern Call::pattern(std::string_view name, nb::handle row_offsets, nb::handle indices,
                            nb::handle shape) {
  return {naming(name, [&] { return shape_from(shape); }), input(name, indices),
          input_or_none(name, row_offsets)};
}

Output Call::output(const Shape& shape, bool is_wanted) const {
  return output(shape, dtype_, is_wanted);
}

Output Call::output(const Shape& shape, DType dtype, bool is_wanted) const {
  if (!is_wanted) return {};
  const nb::object tensor = new_empty(device_, shape, dtype);
  return {tensor, MutableTensorView{data_of(tensor), dtype, shape}};
}

std::span<std::byte> Call::scratch(std::size_t bytes) {
  return memory(bytes, held_.emplace_back());
}

std::span<std::byte> Call::memory(std::size_t bytes, nb::object& owner) const {
  if (bytes == 0) return {};
  owner = new_bytes(device_, bytes);
  return {static_cast<std::byte*>(data_of(owner)), bytes};
}

}  // namespace backcheck::python::torch
