// The device code of the faults that run on a GPU. None of it can hang or crash.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <cuda_runtime_api.h>

namespace backcheck::selftest {

struct CooProduct {
  const void* indices;  ///< [2, entries]
  bool has_wide_indices;
  const double* values;
  const double* y;
  double* out;
  std::int64_t entries;
  std::int64_t width;
};

/// Adds x y to `out`, with a thread for each term.
void scatter_terms(const CooProduct& product, bool is_atomic, cudaStream_t stream);

/// Each block loads a tile into shared memory, and its threads store one another's bytes back.
void restage_without_a_barrier(std::span<std::byte> bytes, cudaStream_t stream);

/// Loads the aligned four bytes that hold this one, and drops them.
void load_word_at(const std::byte* byte, cudaStream_t stream);

/// The device's one staging buffer.
std::span<std::byte> staging_buffer();
/// Keeps the stream busy for some microseconds, as any kernel of a real size would.
void linger(cudaStream_t stream);

}  // namespace backcheck::selftest
