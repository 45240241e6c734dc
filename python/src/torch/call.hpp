// One call of a kernel on PyTorch's tensors: their views, new outputs, and where it runs.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <backcheck/core/sparse.hpp>

#include "tensors.hpp"

namespace backcheck::python::torch {

/// A tensor that a kernel fills, or None and no view for one that is not wanted.
struct Output {
  nb::object tensor = nb::none();
  std::optional<MutableTensorView> view{};

  /// For an output that is always wanted.
  MutableTensorView operator*() const { return view.value_or(MutableTensorView()); }
};

/// Python has checked that the tensors are dense and on one device. Callers take turns under
/// Python's lock, as a shared BlasContext needs.
class Call {
 public:
  /// The call runs on the device of `first`, and on its current stream. Outputs have its type.
  Call(std::string_view name, nb::handle first);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// A strided tensor is copied. A tuple is the shape of an operand that a backward does not read.
  TensorView input(std::string_view name, nb::handle tensor);
  std::optional<TensorView> input_or_none(std::string_view name, nb::handle tensor);
  /// COO if `row_offsets` is None.
  SparsePattern pattern(std::string_view name, nb::handle row_offsets, nb::handle indices,
                        nb::handle shape);

  Output output(const Shape& shape, bool is_wanted = true) const;
  Output output(const Shape& shape, DType dtype, bool is_wanted = true) const;
  /// Memory that lasts as long as the call, or as `owner`.
  std::span<std::byte> scratch(std::size_t bytes);
  std::span<std::byte> memory(std::size_t bytes, nb::object& owner) const;

  int device() const { return device_; }
  void* stream() const { return stream_; }

 private:
  int device_;
  DType dtype_;
  void* stream_ = nullptr;
  nb::object device_guard_;
  std::vector<nb::object> held_;
};

}  // namespace backcheck::python::torch
