// Compares results with expectations, element by element.
#pragma once

#include <optional>

#include <backcheck/harness/expectation.hpp>
#include <backcheck/reports/record.hpp>

namespace backcheck::harness {

using reports::Finding;
using reports::Tally;

inline constexpr const char* kValuesCheck = "values";

/// Rounding keeps order, so a finite result is right if it lies between the rounded ends of the
/// bound. That allows for the output's rounding, underflow and overflow, and for no more.
bool admits(const Expectation& expectation, DType dtype, Wide got);

/// How far a finite result that `admits` accepts can be from the true value; infinite if the result
/// need not be finite.
Wide stored_bound(const Expectation& expectation, DType dtype);

/// The flat positions of all the wrong elements of a tensor that has the expected spec.
std::vector<std::int64_t> wrong_elements(const ExpectedTensor& expected, const Tensor& got);
bool holds_poison(const Tensor& tensor, std::int64_t flat, std::byte poison);

/// For the element of `got` at `flat`, which is at `index` of the output `name`.
Finding wrong_value(const std::string& name, std::vector<std::int64_t> index, const Expectation& e,
                    const Tensor& got, std::int64_t flat, std::optional<std::byte> poison);

/// The first wrong element among `got`'s tensors. `poison` is the byte that outputs started as.
std::optional<Finding> judge(const Expected& expected, const Tensors& got, Tally& tally,
                             std::optional<std::byte> poison = {});

}  // namespace backcheck::harness
