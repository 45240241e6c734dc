// Cases with the shapes and attributes of another.
#pragma once

#include <backcheck/harness/operator.hpp>

namespace backcheck::harness {

/// The same values in another order, so they stay in any range that the operator needs, and with
/// indices that point one row further. Nothing if that changes nothing.
std::optional<Case> rearranged(const Operator& op, const Case& c);

/// Draws values of a new class.
void redraw_values(const Operator& op, Generated& generated, Draw& draw);

}  // namespace backcheck::harness
