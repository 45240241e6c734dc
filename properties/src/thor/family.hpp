// The parts of the description of update_thor_gradient and update_thor_gradient_grad.
#pragma once

#include <backcheck/core/thor.hpp>

#include "common/description.hpp"

namespace backcheck::properties::thor {

inline constexpr const char* kForward = "update_thor_gradient";
inline constexpr const char* kBackward = "update_thor_gradient_grad";

// family.cpp
void register_family(Registry& registry);
ThorFactors factors_of(const Call& call);
ThorArgs forward_args(const Call& call);
ThorGradArgs backward_args(const Call& call);
ByName<TensorSpec> output_specs(Pass pass, const Case& c);

// oracle.cpp
Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic);
void run_cpu(Pass pass, const Call& call);

// generator.cpp
Classes all_classes();
Classes classify(const Case& c);
Generated generate(Pass pass, Draw& draw, const Request& request);

// parts.cpp: smaller cases made of a case's own rows and columns
std::vector<Axis> axes(const Case& c);
Law block_law();

void bind_cuda(Implementation& implementation);  // cuda.cpp

}  // namespace backcheck::properties::thor
