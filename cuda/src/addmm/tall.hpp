// One pass over out_grad that gives all three gradients, where K and N are small. Wider ones are
// cut into slabs, each of which is such a pass; several across N leave partial sums of x_grad.
#pragma once

#include <optional>

#include <cuda_runtime_api.h>

#include <backcheck/core/addmm.hpp>

#include "common/carver.hpp"

namespace backcheck::gpu::affine {

/// Whether `input` is one row of `out`, shared by all rows.
bool is_bias(const AffineProduct& product);

/// A row-major matrix whose rows can be moved `unit` bytes at a time.
template <class Void>
struct TallMatrix {
  Void* data;
  int width;
  int unit;
  int stride = width;  ///< from row to row
  /// Its rows are no whole packets, but a tile of them is one aligned stretch, and moves as that.
  bool is_flat = false;
};

/// A null pointer stands for a gradient that the pass leaves out, and for the operand that only it
/// needs.
struct TallPass {
  DType dtype;
  std::int64_t rows;
  TallMatrix<const void> x, y, out_grad;
  TallMatrix<void> x_grad;
  void* y_grad;
  void* bias_grad;
  float alpha;
  float beta;
  int padded_k;  ///< of a slab
  int padded_n;
  int k_slabs = 1;
  int n_slabs = 1;
  /// For each block of a slab, all_k() rows of y_grad and one of bias_grad, each all_n() wide.
  float* partials;
  float* x_partials = nullptr;  ///< [n_slabs, rows, all_k()], if there are several
  int max_blocks;               ///< for each slab
  const void* bias = nullptr;   ///< of the forward

  __host__ __device__ int all_k() const { return k_slabs * padded_k; }
  __host__ __device__ int all_n() const { return n_slabs * padded_n; }
  __host__ __device__ int block_floats() const { return (all_k() + 1) * all_n(); }
};

/// The forward is x_grad's product alone, with x as out_grad, out as x_grad, and y transposed.
/// False, with nothing written, if the pass does not suit the shapes, the type or the device.
bool try_tall_forward(const AddmmArgs& args, cudaStream_t stream);

/// Looks only at shapes, types and which gradients are asked for.
bool suits_tall_pass(const AddmmGradArgs& args);
/// Nothing unless the pass suits.
std::optional<TallPass> plan_tall_pass(const AddmmGradArgs& args, Carver& memory);

/// False, with nothing written, if the device has too little shared memory.
bool try_tall_pass(const TallPass& pass, cudaStream_t stream);

/// The first stage. Each returns how many blocks each slab got, or 0 as `try_tall_pass` fails.
int launch_float16_pass(const TallPass& pass, cudaStream_t stream);
int launch_bfloat16_pass(const TallPass& pass, cudaStream_t stream);
int launch_float16_forward(const TallPass& pass, cudaStream_t stream);
int launch_bfloat16_forward(const TallPass& pass, cudaStream_t stream);
int launch_float32_pass(const TallPass& pass, cudaStream_t stream);

/// The second stage: adds up the blocks' partial sums.
void launch_tall_join(const TallPass& pass, int blocks, cudaStream_t stream);

}  // namespace backcheck::gpu::affine
