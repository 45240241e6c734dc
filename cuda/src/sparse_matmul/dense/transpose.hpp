#pragma once

#include <backcheck/core/dtype.hpp>

#include "common/launch_chain.hpp"

namespace backcheck::gpu {

/// From [members, rows, cols] to [members, cols, rows]. No size is 0.
struct Transposition {
  const void* from;
  void* to;
  DType dtype;
  std::int64_t members;
  std::int64_t rows;
  std::int64_t cols;
};

/// It runs beside the chain's last kernel, so it must not depend on that one. It may depend on the
/// earlier ones, if the last one waits for them before it releases the next.
void transpose_beside(const Transposition& transposition, LaunchChain& chain);

}  // namespace backcheck::gpu
