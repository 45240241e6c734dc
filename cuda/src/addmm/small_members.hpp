#pragma once

#include "addmm/products.hpp"

namespace backcheck::gpu::affine {

/// Whether the series would spend longer on launches than `multiply_small_members` on everything.
bool has_small_members(const GemmSeries& series);

/// The whole product in one launch, whatever its batch axes.
void multiply_small_members(const Product& product, cudaStream_t stream);

}  // namespace backcheck::gpu::affine
