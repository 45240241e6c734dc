#pragma once

#include <backcheck/harness/case.hpp>

namespace backcheck::properties::sparse_matmul {

/// For a checked case of sparse times sparse, where a few entries can make a vast result that has
/// to be worked out just to learn its size. Throws InvalidArgument past harness::kCaseElements.
void require_terms_within_limit(const harness::Case& c);

}  // namespace backcheck::properties::sparse_matmul
