// cuBLAS's fast 16-bit kernels need rows that are multiples of 16 bytes. A large product whose K or
// N is not, such as a vocabulary of 50,257, is faster on copies that are padded with zeros.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <cuda_runtime_api.h>

#include <backcheck/core/addmm.hpp>

#include "common/carver.hpp"

namespace backcheck::gpu::affine {

/// A copy between 16-bit matrices, which cuts off what does not fit and fills the rest with zeros.
struct Resize {
  const void* from;
  std::int64_t from_rows, from_cols;
  void* to;
  std::int64_t to_rows, to_cols;
};

/// Up to three, in one launch.
void resize(std::span<const Resize> copies, cudaStream_t stream);

template <class Args>
struct Padded {
  std::vector<Resize> before;
  Args args;
  std::vector<Resize> after;
};

/// Nothing where the copies would not pay; only shapes decide. The arguments have been checked.
std::optional<Padded<AddmmArgs>> padded(const AddmmArgs& args, Carver& memory);
std::optional<Padded<AddmmGradArgs>> padded(const AddmmGradArgs& args, Carver& memory);

}  // namespace backcheck::gpu::affine
