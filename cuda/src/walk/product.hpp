// What the planned walk computes. Over a pattern's entries in some order, with entry e joining row
// r to neighbour n:
//
//   weighted   sums[r, :] = the sum of weights[e] * gathered[n, :] over the entries of row r
//              dots[e]    = own[r, :] . gathered[n, :]
//   extreme    sums[r, :] = the least or greatest of weights[e] * gathered[n, :], or 0 for none
//   winning    as `weighted`, in the columns where weights[e] * own[r, :] equals extremes[n, :]
//
// Sums and dots use the same gathered row, so one pass gives either or both. `winning` is the
// gradient of `extreme`.
#pragma once

#include <backcheck/core/message_passing.hpp>

#include "common/sizes.hpp"

namespace backcheck::gpu {

enum class Combination : std::uint8_t { weighted, extreme, winning };

/// There is at least one entry and one column. Pointers are null while a workspace is sized.
struct Product {
  Combination combination = Combination::weighted;
  DType dtype = DType::float32;
  int width = 0;
  const void* gathered = nullptr;

  bool has_sums = false;
  bool has_weights = false;  ///< if not, each is 1
  const void* weights = nullptr;
  void* sums = nullptr;  ///< an extreme may leave it null, and give only its winners
  ReduceOp reduce_op = ReduceOp::sum;
  std::int32_t* row_counts = nullptr;  ///< optional: gets each row's number of entries
  /// Optional, as in the gradient of a mean: each entry's weight and dot are divided by its own.
  const std::int32_t* neighbor_counts = nullptr;

  bool has_dots = false;
  const void* own = nullptr;
  void* dots = nullptr;

  const void* extremes = nullptr;
  /// Unless it is `all`, an extreme writes `winners`, and its gradient reads them.
  Ties ties = Ties::all;
  bool masks_short_rows = false;  ///< the plan decides; see winners.hpp
  unsigned* winners = nullptr;

  /// The largest power of two, up to 16, that divides the dense matrices' addresses.
  int alignment() const {
    // A packet's winners take twice its bytes in a 16-bit type, and move 16 bytes at a time.
    std::uintptr_t all =
        reinterpret_cast<std::uintptr_t>(winners) % kWideBytes * size_of(dtype) / sizeof(unsigned);
    for (const void* data : std::initializer_list<const void*>{gathered, sums, own, extremes}) {
      all |= reinterpret_cast<std::uintptr_t>(data);
    }
    return common_alignment(all);
  }
};

}  // namespace backcheck::gpu
