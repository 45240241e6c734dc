#pragma once

#include <span>

#include "recipe.hpp"

namespace backcheck::gpu::baseline {

using Candidate = std::function<Recipe()>;

/// Times each candidate that cuSPARSE accepts, from a cold L2. Throws Unsupported if there is none.
Recipe fastest_of(std::span<const Candidate> candidates, cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
