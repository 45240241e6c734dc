#pragma once

#include <backcheck/harness/registry.hpp>
#include <backcheck/new_operator.hpp>

namespace backcheck::detail {

/// Adds the operator and its gradient, and returns whether their bounds are estimates. Shrinking
/// leaves the sizes that `where` fixes alone. Throws InvalidArgument.
bool add_new_operator(harness::Registry& registry, const NewOperator& op,
                      const harness::Where& where);

}  // namespace backcheck::detail
