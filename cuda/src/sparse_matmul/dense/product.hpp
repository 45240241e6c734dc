// The one operation that all products of a sparse and a dense matrix are made of. Over a pattern's
// entries in some order, with entry e joining row r to neighbour n:
//
//   sums[r, :] = the sum of weights[e] * gathered[n, :] over the entries of row r
//   dots[e]    = own[r, :] . gathered[n, :]
//
// Both use the same gathered row, so one pass gives either or both.
#pragma once

#include "common/sizes.hpp"
#include "sparse_matmul/entries.hpp"

namespace backcheck::gpu {

/// There is at least one entry and one column. Pointers are null while a workspace is sized.
struct Product {
  EntryOrder order;
  DType dtype = DType::float32;
  int width = 0;
  const void* gathered = nullptr;

  bool has_sums = false;
  const void* weights = nullptr;
  void* sums = nullptr;

  bool has_dots = false;
  const void* own = nullptr;
  void* dots = nullptr;

  /// The largest power of two, up to 16, that divides the dense matrices' addresses.
  int alignment() const {
    return common_alignment(reinterpret_cast<std::uintptr_t>(gathered) |
                            reinterpret_cast<std::uintptr_t>(sums) |
                            reinterpret_cast<std::uintptr_t>(own));
  }
};

}  // namespace backcheck::gpu
