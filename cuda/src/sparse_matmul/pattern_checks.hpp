#pragma once

#include <string_view>
#include <vector>

#include <backcheck/cuda/sparse.hpp>

#include "segments/index_range.hpp"

namespace backcheck::gpu {

/// CSR's offsets and columns, or each axis of COO.
std::vector<IndexRange> ranges_of(std::string_view argument, const SparsePattern& pattern);

/// `validate`, for a pattern whose shapes and pointers have been checked. `slot` is device scratch.
void require_contents(std::string_view argument, const SparsePattern& pattern,
                      unsigned long long* slot, cudaStream_t stream);

}  // namespace backcheck::gpu
