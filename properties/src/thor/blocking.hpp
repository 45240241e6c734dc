#pragma once

#include <algorithm>
#include <cstdint>

namespace backcheck::properties::thor {

/// How one side of the gradient is cut into blocks.
struct Blocking {
  std::int64_t size = 1;
  std::int64_t split_dim = 1;

  std::int64_t side() const { return std::min(size, split_dim); }
  std::int64_t blocks() const { return size == 0 ? 0 : (size - 1) / split_dim + 1; }
  /// What the last block has of its side.
  std::int64_t rest() const { return size - (blocks() - 1) * side(); }
  bool is_padded() const { return size > 0 && rest() < side(); }
};

}  // namespace backcheck::properties::thor
