#pragma once

#include <string_view>

#include <backcheck/cuda/sparse.hpp>

namespace backcheck::gpu {

/// `validate`, for a pattern whose shapes and pointers have been checked. `slot` is device scratch.
void require_contents(std::string_view argument, const SparsePattern& pattern,
                      unsigned long long* slot, cudaStream_t stream);

}  // namespace backcheck::gpu
