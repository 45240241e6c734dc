// The references as kernels on host memory: right and slow. Each checks its arguments and their
// indices, throws InvalidArgument before it writes, and rounds each result once.
#pragma once

#include <backcheck/core/sparse.hpp>

namespace backcheck::reference {

/// For the arguments of each kernel. A family's own file defines it.
template <class Args>
void run(const Args& args);

/// The room that the result of x y needs.
std::int64_t out_entries(const SparseView& x, const SparseView& y);

}  // namespace backcheck::reference
