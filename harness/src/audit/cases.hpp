// An audit takes shapes and indices from the operator's generator, and chooses the values itself.
#pragma once

#include <backcheck/harness/generators.hpp>
#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

/// The case's inputs that hold values, as against indices and saved results.
std::vector<std::string> operands_of(const Operator& op, const Case& c);

/// A complete case that asks for every output.
Case draw_case(const Operator& op, Draw& draw, DType dtype, const Where& where);
/// The same, with at most `most_elements` inputs if a few tries can find one.
Case draw_small_case(const Operator& op, Draw& draw, DType dtype, const Where& where,
                     std::int64_t most_elements);

using Fill = std::function<Tensor(const std::string& operand, const TensorSpec&)>;

/// The case with other values, in its `dtype`. Nothing if the operator refuses them.
std::optional<Case> with_values(const Operator& op, Case c, const Fill& fill);
/// The generator's own values stay if the operator refuses those of this class.
Case with_values(const Operator& op, const Case& c, Draw& draw, ValueClass values);

Tensor filled(const TensorSpec& spec, Wide value);

/// The same constraints, with every scalar that they leave free fixed at 1.
Where with_unit_scalars(const Operator& op, Where where);

}  // namespace backcheck::harness
