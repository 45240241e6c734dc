// What a right result may be. docs/judging.md derives the bound.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <backcheck/harness/tensor.hpp>
#include <backcheck/harness/traced.hpp>

namespace backcheck::harness {

/// The arithmetic that an implementation declares. The bound follows from it.
struct Arithmetic {
  DType accumulator = DType::float32;
  bool flushes_subnormals = false;
  /// They chop each product of a sum, and give a subnormal operand the smallest normal's exponent.
  bool tensor_cores = false;
  bool tf32 = false;  ///< tensor cores that keep 11 bits of each operand
  /// A type narrower than the accumulator, to which each message or product may be rounded.
  std::optional<DType> intermediates{};

  /// What the contract asks for values of this type.
  static Arithmetic contract(DType dtype);
  /// The same, but with tensor cores for the 16-bit types.
  static Arithmetic with_tensor_cores(DType dtype);
};

std::string describe(const Arithmetic& arithmetic);

/// What the bound makes of an arithmetic, for terms of so many roundings. A sum of n of them errs
/// by at most (1 + per_sum)^(n + roundings) * (1 + per_term) - 1 of their magnitudes.
struct ErrorModel {
  int precision;  ///< the bits that every partial result is sure to keep
  Wide per_sum;
  Wide per_term;
  const FloatFormat& range;  ///< of the narrowest type that a term passes through
  Wide underflow_step;       ///< the most that one underflow changes, before later factors
};

/// For values of this floating-point type. `is_chopped` says that TF32 drops bits of an operand.
ErrorModel error_model(const Arithmetic& arithmetic, DType dtype, int roundings, bool is_chopped);

/// One element, before it is rounded to its output's type.
struct Expectation {
  enum : std::uint8_t { kFinite = 1, kPlusInfinity = 2, kMinusInfinity = 4, kNan = 8 };

  Wide value = 0;
  Wide bound = 0;                  ///< 0 if the element is exact
  std::uint8_t classes = kFinite;  ///< all that some order or grouping can give
  bool is_copy = false;            ///< then its bits must be those in `ExpectedTensor::copies`

  static std::uint8_t class_of(Wide value);
  bool is_surely_finite() const { return classes == kFinite; }
};

template <std::floating_point Real>
Expectation expectation_of(const Traced<Real>& traced, const Arithmetic& arithmetic);

/// An intermediate result that an implementation may round to a 16-bit type and use as a factor.
Traced<double> stored_as(Traced<double> traced, DType dtype, const Arithmetic& arithmetic);

/// An intermediate result that goes into TF32 tensor cores as a factor.
Traced<double> chopped_to_tf32(Traced<double> traced, const Arithmetic& arithmetic);

struct ExpectedTensor {
  TensorSpec spec;
  std::vector<Expectation> elements;
  Tensor copies{};

  /// The tensor itself, bit for bit.
  static ExpectedTensor copy_of(Tensor tensor);
};

using Expected = ByName<ExpectedTensor>;

/// The traced scalar that is wide enough to judge values stored as T.
template <class T>
using TracedFor = Traced<std::conditional_t<std::same_as<T, double>, Wide, double>>;

}  // namespace backcheck::harness
