#pragma once

#include <concepts>
#include <cstdint>
#include <span>

#include <backcheck/core/dtype.hpp>
#include <backcheck/core/shape.hpp>

namespace backcheck {

/// Memory that the caller owns, seen as a tensor. `data` need only be aligned to its element.
template <class Void>
struct BasicTensorView {
  Void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  /// In elements, one for each axis. Empty means row-major, the only order that operators take;
  /// pass a framework's strides along, and any other order is refused instead of misread.
  std::span<const std::int64_t> strides{};

  template <std::same_as<const void> Const>
  operator BasicTensorView<Const>() const {
    return {data, dtype, shape, strides};
  }
};

using TensorView = BasicTensorView<const void>;
using MutableTensorView = BasicTensorView<void>;

}  // namespace backcheck
