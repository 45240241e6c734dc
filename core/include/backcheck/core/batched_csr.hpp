// Between our batched CSR and Paddle's. Only the row offsets differ: ours, [B * rows + 1], run on
// across the batch, and Paddle's, [B * (rows + 1)], restart at 0 for each member.
#pragma once

#include <cstdint>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

/// `shape` is the matrix's, [B, rows, cols] or [rows, cols], and `entries` is its count of values.
/// Both views are of host memory, and each is int32 or int64. These check every offset, and throw
/// InvalidArgument before they write any.
void to_running_offsets(const Shape& shape, std::int64_t entries, const TensorView& restarting,
                        const MutableTensorView& running);
void to_restarting_offsets(const Shape& shape, std::int64_t entries, const TensorView& running,
                           const MutableTensorView& restarting);

}  // namespace backcheck
