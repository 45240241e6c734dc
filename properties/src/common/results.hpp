// From a reference's Eigen arrays to what the harness reads.
#pragma once

#include <backcheck/harness/expectation.hpp>
#include <backcheck/reference/scalars.hpp>

namespace backcheck::properties {

template <class T>
inline constexpr bool kIsWrapping = false;
template <class Int>
inline constexpr bool kIsWrapping<reference::Wrapping<Int>> = true;

/// The scalar that the wide reference runs over. Integer arithmetic is exact as it is.
template <class T>
using JudgingScalar = std::conditional_t<kIsWrapping<T>, T, harness::TracedFor<T>>;

template <class Array>
harness::ExpectedTensor expected_of(const Array& results, const harness::TensorSpec& spec,
                                    const harness::Arithmetic& arithmetic) {
  harness::ExpectedTensor expected{spec, {}};
  expected.elements.reserve(results.size());
  for (const auto& result : std::span(results.data(), results.size())) {
    if constexpr (requires { result.magnitude; }) {
      expected.elements.push_back(harness::expectation_of(result, arithmetic));
    } else if constexpr (kIsWrapping<typename Array::Scalar>) {
      expected.elements.push_back({static_cast<harness::Wide>(result.value)});
    } else {
      expected.elements.push_back({static_cast<harness::Wide>(result)});
    }
  }
  return expected;
}

/// Rounds each result once, to T.
template <class T, class Array>
void store(const Array& results, const std::optional<MutableTensorView>& output) {
  for (Eigen::Index i = 0; output && i < results.size(); ++i) {
    static_cast<T*>(output->data)[i] = static_cast<T>(results.data()[i]);
  }
}

}  // namespace backcheck::properties
