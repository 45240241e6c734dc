#pragma once

#include <backcheck/harness/expectation.hpp>
#include <backcheck/reference/matrices.hpp>

namespace backcheck::properties {

/// What `reference::product` gives, apart from the order of its sums, but several times sooner.
template <std::floating_point Real>
reference::Rows<harness::Traced<Real>> quick_product(
    const reference::Rows<harness::Traced<Real>>& a,
    const reference::Rows<harness::Traced<Real>>& b);

}  // namespace backcheck::properties
