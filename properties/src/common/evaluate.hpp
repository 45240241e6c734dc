// Runs a reference that is written over a Lift, for the judge or in the working precision.
//
// `compute(call, wanted, lift)` returns the Results of the outputs in `wanted`.
#pragma once

#include <backcheck/reference/matrices.hpp>

#include "common/description.hpp"
#include "common/results.hpp"

namespace backcheck::properties {

using reference::Lift;
using Wanted = std::function<bool(const std::string&)>;

template <class Acc>
struct Results {
  ByName<reference::Rows<Acc>> values;
  Tensors indices;  ///< of sparse results
};

template <class Real, class Compute>
Expected expect_over(const Case& c, const Arithmetic& arithmetic, const ByName<TensorSpec>& specs,
                     const Compute& compute) {
  const auto least = static_cast<Real>(FloatFormat::of(c.dtype).smallest_normal);
  const Lift<Traced<Real>> lift = [&](double stored) {
    Traced<Real> operand(stored);
    if (arithmetic.tensor_cores) operand.raise_to(least);
    return operand;
  };
  const Wanted wanted = [&](const std::string& output) { return c.asks_for(output); };
  Results<Traced<Real>> results = compute(Call::reading(c), wanted, lift);
  Expected expected;
  for (const auto& [name, values] : results.values) {
    // A full sparse result's size is known only now.
    const TensorSpec spec =
        specs.contains(name) ? specs.at(name) : TensorSpec{c.dtype, {values.size()}};
    expected[name] = expected_of(values, spec, arithmetic);
  }
  for (auto& [name, tensor] : results.indices) {
    expected[name] = ExpectedTensor::copy_of(std::move(tensor));
  }
  return expected;
}

/// `specs` has those of the dense outputs.
template <class Compute>
Expected expect_floats(const Case& c, const Arithmetic& arithmetic, const ByName<TensorSpec>& specs,
                       const Compute& compute) {
  return c.dtype == DType::float64 ? expect_over<Wide>(c, arithmetic, specs, compute)
                                   : expect_over<double>(c, arithmetic, specs, compute);
}

template <class Compute>
void run_floats(const Call& call, DType dtype, const Compute& compute) {
  const Wanted wanted = [&](const std::string& output) {
    return call.outputs.contains(values_name(call.outputs, output));
  };
  reference::with_float_type(dtype, [&]<class T>(std::type_identity<T>) {
    using Acc = reference::Working<T>;
    const Results<Acc> results =
        compute(call, wanted, Lift<Acc>([](double stored) { return static_cast<Acc>(stored); }));
    for (const auto& [name, values] : results.values) store<T>(values, call.output(name));
    for (const auto& [name, tensor] : results.indices) {
      std::ranges::copy(tensor.bytes(), static_cast<std::byte*>(call.outputs.at(name).data));
    }
  });
}

}  // namespace backcheck::properties
