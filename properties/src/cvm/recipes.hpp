#pragma once

#include <cmath>

#include <backcheck/harness/portable.cuh>

#include "common/recipes.hpp"

namespace backcheck::properties::cvm {

/// Rounding x + 1 moves the logarithm by up to one roundoff, whatever its size, so log(x + 1)
/// passes as well as log1p. A library's logarithm is within one ULP of the rounded one, which is
/// three roundoffs of the true one.
PORTABLE inline double roundoffs_of_logarithm(double logarithm) {
  return logarithm == 0 ? 0 : 1 + 3 * fabs(logarithm);
}

WorkingSizes working_sizes(Pass pass);                  // recipes.cpp
Made make(Pass pass, const Case& c, DevicePool& pool);  // make.cu

}  // namespace backcheck::properties::cvm
