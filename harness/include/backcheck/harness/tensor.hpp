#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <backcheck/core/tensor_view.hpp>
#include <backcheck/harness/float_format.hpp>

namespace backcheck::harness {

struct TensorSpec {
  DType dtype = DType::float32;
  Shape shape;

  std::size_t bytes() const { return shape.elements() * size_of(dtype); }
  bool operator==(const TensorSpec&) const = default;
};

/// A row-major tensor that owns its memory on the host.
class Tensor {
 public:
  Tensor() : Tensor(DType::float32, {0}) {}
  /// All zeros.
  Tensor(DType dtype, const Shape& shape) : spec_{dtype, shape}, bytes_(spec_.bytes()) {}
  Tensor(DType dtype, const Shape& shape, const std::vector<Wide>& values);
  static Tensor of_indices(DType dtype, std::span<const std::int64_t> indices);

  const TensorSpec& spec() const { return spec_; }
  DType dtype() const { return spec_.dtype; }
  const Shape& shape() const { return spec_.shape; }
  std::int64_t size() const { return spec_.shape.elements(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes_at(std::int64_t flat) const {
    return bytes().subspan(flat * size_of(dtype()), size_of(dtype()));
  }
  std::span<std::byte> bytes_at(std::int64_t flat) {
    return bytes().subspan(flat * size_of(dtype()), size_of(dtype()));
  }
  TensorView view() const { return {bytes_.data(), dtype(), shape()}; }

  Wide get(std::int64_t flat) const;
  /// Rounds once to this tensor's type.
  void set(std::int64_t flat, Wide value);
  /// For an integer type.
  std::vector<std::int64_t> indices() const;

  Tensor converted(DType dtype) const;
  Tensor reshaped(const Shape& shape) &&;
  /// The slices at `positions` along `axis`, in that order.
  Tensor take(int axis, std::span<const std::int64_t> positions) const;
  /// The elements at the flat `positions`, in a new shape.
  Tensor gather(std::span<const std::int64_t> positions, const Shape& shape) const;

  /// Bit for bit.
  bool operator==(const Tensor&) const = default;

 private:
  TensorSpec spec_;
  std::vector<std::byte> bytes_;
};

template <class T>
using ByName = std::map<std::string, T, std::less<>>;
using Tensors = ByName<Tensor>;

/// "x" for "x.values", which is a part of the sparse argument x.
inline std::string_view argument_of(std::string_view name) {
  return name.substr(0, name.find('.'));
}

/// The name under which an argument's values lie, be it dense or sparse.
template <class T>
std::string values_name(const ByName<T>& tensors, const std::string& argument) {
  return tensors.contains(argument) ? argument : argument + ".values";
}

/// 0, 1, and so on below `size`.
std::vector<std::int64_t> all_positions(std::int64_t size);

std::vector<std::int64_t> unravel(std::int64_t flat, const Shape& shape);

}  // namespace backcheck::harness
