#pragma once

#include "common/recipes.hpp"

namespace backcheck::properties::thor {

WorkingSizes working_sizes(Pass pass);                  // recipes.cpp
Made make(Pass pass, const Case& c, DevicePool& pool);  // make.cu

}  // namespace backcheck::properties::thor
