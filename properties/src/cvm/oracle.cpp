// The reference, run for the judge and in the working precision.
#include <backcheck/reference/cvm.hpp>

#include "cvm/family.hpp"

namespace backcheck::properties::cvm {
namespace {

using Eigen::Index;

/// A value, and how far an implementation's may be from it, in units of its roundoff. The
/// contract's bound on the logarithm is closer than `Bounded` gives for a function in general.
struct Estimate {
  Wide value = 0;
  Wide roundoffs = 0;

  Estimate() = default;
  explicit Estimate(Wide exact, Wide error = 0) : value(exact), roundoffs(error) {}

  /// Rounding x + 1 moves the logarithm by up to one roundoff, whatever its size, so log(x + 1)
  /// passes as well as log1p. A library's logarithm is within one ULP of the rounded one, which is
  /// three roundoffs of the true one.
  friend Estimate log1p(const Estimate& x) {
    const Wide logarithm = std::log1p(x.value);
    return Estimate(logarithm, x.value == 0 ? 0 : 1 + 3 * std::abs(logarithm));
  }

  friend Estimate operator-(const Estimate& a, const Estimate& b) {
    const Wide difference = a.value - b.value;
    return Estimate(difference, a.roundoffs + b.roundoffs + std::abs(difference));
  }

  Expectation expectation(const Arithmetic& arithmetic) const {
    if (!std::isfinite(value)) return {value, 0, Expectation::class_of(value)};
    Wide u = FloatFormat::of(arithmetic.accumulator).unit_roundoff;
    if (arithmetic.intermediates) u += FloatFormat::of(*arithmetic.intermediates).unit_roundoff;
    const Wide own = std::numeric_limits<Wide>::epsilon();
    return {value, roundoffs * (u / (1 - u) + own)};
  }
};

void include(const Expectation& other, Expectation& e) {
  e.classes |= other.classes;
  if (!std::isfinite(other.value)) return;
  if (!std::isfinite(e.value)) e.value = other.value;
  e.bound = std::max(e.bound, std::abs(other.value - e.value) + other.bound);
}

template <class T>
void store_columns(const reference::Rows<T>& columns, const MutableTensorView& to) {
  Eigen::Map<reference::Rows<T>>(static_cast<T*>(to.data), to.shape[0], to.shape[1])
      .rightCols(columns.cols()) = columns;
}

template <class T>
ExpectedTensor copy_of(const reference::Rows<T>& last_columns, DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  store_columns(last_columns, {tensor.bytes().data(), dtype, shape});
  return ExpectedTensor::copy_of(std::move(tensor));
}

template <class T>
ExpectedTensor expect_out(const Case& c, const Arithmetic& arithmetic) {
  const TensorView x = c.input("x").view();
  const Shape shape = cvm_out_shape(x, uses_cvm(c.attributes));
  const auto [logarithms, others] = reference::cvm<T, Estimate>(x, uses_cvm(c.attributes));
  ExpectedTensor out = copy_of(others, c.dtype, shape);
  for (Index i = 0; i < logarithms.size(); ++i) {
    out.elements[i / 2 * shape[1] + i % 2] = logarithms.data()[i].expectation(arithmetic);
  }
  if (!arithmetic.intermediates) return out;
  // A narrow accumulator takes the logarithms of rounded counts, and either result passes.
  const Tensor narrow = c.input("x").converted(arithmetic.accumulator).converted(DType::float64);
  const auto of_narrow = reference::cvm<double, Estimate>(narrow.view(), uses_cvm(c.attributes));
  for (Index i = 0; i < logarithms.size(); ++i) {
    include(of_narrow.logarithms.data()[i].expectation(arithmetic),
            out.elements[i / 2 * shape[1] + i % 2]);
  }
  return out;
}

template <class T>
void run_forward(const CvmArgs& args) {
  check(args);
  const auto [logarithms, others] = reference::cvm<T, reference::Working<T>>(args.x, args.use_cvm);
  store_columns(others, args.out);
  for (Index i = 0; i < logarithms.size(); ++i) {
    static_cast<T*>(args.out.data)[i / 2 * args.out.shape[1] + i % 2] =
        static_cast<T>(logarithms.data()[i]);
  }
}

}  // namespace

Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic) {
  return reference::with_float_type(c.dtype, [&]<class T>(std::type_identity<T>) {
    Expected expected;
    if (pass == Pass::forward) {
      expected["out"] = expect_out<T>(c, arithmetic);
    } else {
      const CvmGradArgs args = backward_args(Call::reading(c));
      expected["x_grad"] = copy_of(reference::cvm_grad<T>(args), c.dtype, args.x_grad.shape);
    }
    return expected;
  });
}

void run_cpu(Pass pass, const Call& call) {
  const DType dtype = call.input(pass == Pass::forward ? "x" : "out_grad").dtype;
  reference::with_float_type(dtype, [&]<class T>(std::type_identity<T>) {
    if (pass == Pass::forward) return run_forward<T>(forward_args(call));
    const CvmGradArgs args = backward_args(call);
    check(args);
    store_columns(reference::cvm_grad<T>(args), args.x_grad);
  });
}

}  // namespace backcheck::properties::cvm
