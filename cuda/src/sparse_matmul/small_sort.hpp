#pragma once

#include "sparse_matmul/entries.hpp"

namespace backcheck::gpu {

/// Whether the pattern is one matrix, so small that a radix sort's launches would be most of its
/// time. `target` has at least one entry.
bool suits_small_sort(const SparsePattern& pattern, const SortedEdges& target);

/// Gives what the radix sort gives, in one launch and with no scratch.
void small_sort(const SparsePattern& pattern, std::span<const IndexRange> ranges, bool by_column,
                const SortedEdges& target, cudaStream_t stream);

}  // namespace backcheck::gpu
