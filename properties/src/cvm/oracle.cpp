// The reference, run for the judge and in the working precision.
#include <backcheck/harness/bounded.hpp>
#include <backcheck/reference/cvm.hpp>

#include "cvm/family.hpp"
#include "cvm/recipes.hpp"

namespace backcheck::properties::cvm {
namespace {

using Eigen::Index;

/// The reference's Math, over the scalar that derives bounds.
class BoundedLogarithms {
 public:
  using Scalar = harness::Bounded<Wide>;

  explicit BoundedLogarithms(const Arithmetic& arithmetic) : rules_(arithmetic) {}

  Scalar log1p(double count) const {
    const Wide logarithm = std::log1p(Wide{count});
    if (!std::isfinite(logarithm)) return Scalar(static_cast<double>(logarithm));
    const Wide roundoffs = roundoffs_of_logarithm(static_cast<double>(logarithm));
    return Scalar::loose(logarithm, roundoffs * rules_.format().unit_roundoff);
  }
  Scalar difference(const Scalar& a, const Scalar& b) const { return rules_.difference(a, b); }

  /// The result is stored as it is, with no further arithmetic.
  Expectation expectation(const Scalar& result) const {
    const Wide value = result.traced.value;
    const Wide u = rules_.format().unit_roundoff;
    const Wide own = std::numeric_limits<Wide>::epsilon();
    return {value, result.traced.slack * (1 / (1 - u) + own / u), Expectation::class_of(value)};
  }

 private:
  harness::Propagation<Wide> rules_;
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
  const BoundedLogarithms math(arithmetic);
  const auto [logarithms, others] = reference::cvm<T>(x, uses_cvm(c.attributes), math);
  ExpectedTensor out = copy_of(others, c.dtype, shape);
  for (Index i = 0; i < logarithms.size(); ++i) {
    out.elements[i / 2 * shape[1] + i % 2] = math.expectation(logarithms.data()[i]);
  }
  if (!arithmetic.intermediates) return out;
  // A narrow accumulator takes the logarithms of rounded counts, and either result passes.
  const Tensor narrow = c.input("x").converted(arithmetic.accumulator).converted(DType::float64);
  const auto of_narrow = reference::cvm<double>(narrow.view(), uses_cvm(c.attributes), math);
  for (Index i = 0; i < logarithms.size(); ++i) {
    include(math.expectation(of_narrow.logarithms.data()[i]),
            out.elements[i / 2 * shape[1] + i % 2]);
  }
  return out;
}

template <class T>
void run_forward(const CvmArgs& args) {
  check(args);
  const auto [logarithms, others] = reference::cvm<T>(args.x, args.use_cvm);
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
