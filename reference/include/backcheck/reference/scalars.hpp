// The scalar types that references are written over.
#pragma once

#include <compare>
#include <cstdint>
#include <type_traits>

#include <Eigen/Core>

#include <backcheck/core/dtype.hpp>

namespace backcheck::reference {

template <class T>
using Rows = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using RowsView = Eigen::Map<const Rows<T>>;
using Indices = Eigen::ArrayX<Eigen::Index>;

/// Not Eigen's Zero, which from Eigen 5 on clears the bytes: a traced zero has other bits.
template <class T>
Rows<T> zeros(Eigen::Index rows, Eigen::Index cols) {
  return Rows<T>::Constant(rows, cols, T(0));
}

/// An integer whose sums and products wrap, and whose division is toward zero.
template <class Int>
struct Wrapping {
  using Bits = std::make_unsigned_t<Int>;
  Int value = 0;

  Wrapping() = default;
  explicit Wrapping(std::integral auto number) : value(static_cast<Int>(number)) {}

  friend Wrapping operator+(Wrapping a, Wrapping b) { return Wrapping(a.bits() + b.bits()); }
  friend Wrapping operator-(Wrapping a, Wrapping b) { return Wrapping(a.bits() - b.bits()); }
  friend Wrapping operator*(Wrapping a, Wrapping b) { return Wrapping(a.bits() * b.bits()); }
  friend Wrapping operator/(Wrapping a, Wrapping b) { return Wrapping(a.value / b.value); }
  friend Wrapping operator-(Wrapping a) { return Wrapping() - a; }
  friend auto operator<=>(Wrapping, Wrapping) = default;

 private:
  Bits bits() const { return static_cast<Bits>(value); }
};

/// The type that the contract sums a storage type in.
template <class T>
using Working = std::conditional_t<sizeof(T) == 2, float, T>;

template <class Acc, class T>
Acc widen(T stored) {
  return Acc(static_cast<Working<T>>(stored));
}

template <class T>
bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// These return `body(std::type_identity<T>{})`, for the storage type of `dtype`.
template <class Body>
auto with_float_type(DType dtype, const Body& body) {
  if (dtype == DType::float64) return body(std::type_identity<double>{});
  if (dtype == DType::float32) return body(std::type_identity<float>{});
  if (dtype == DType::float16) return body(std::type_identity<Eigen::half>{});
  return body(std::type_identity<Eigen::bfloat16>{});
}

template <class Body>
auto with_storage_type(DType dtype, const Body& body) {
  if (dtype == DType::int32) return body(std::type_identity<Wrapping<std::int32_t>>{});
  if (dtype == DType::int64) return body(std::type_identity<Wrapping<std::int64_t>>{});
  return with_float_type(dtype, body);
}

}  // namespace backcheck::reference
