// The parts of the description of addmm and addmm_grad.
#pragma once

#include <backcheck/core/addmm.hpp>

#include "common/description.hpp"

namespace backcheck::properties::addmm {

inline constexpr const char* kForward = "addmm";
inline constexpr const char* kBackward = "addmm_grad";

// family.cpp
void register_family(Registry& registry);
AffineProduct product_of(const Call& call);
AddmmArgs forward_args(const Call& call);
AddmmGradArgs backward_args(const Call& call);
ByName<TensorSpec> output_specs(Pass pass, const Case& c);

// oracle.cpp
Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic);
void run_cpu(Pass pass, const Call& call);

// generator.cpp
Classes all_classes();
Classes classify(const Case& c);
Generated generate(Pass pass, Draw& draw, const Request& request);

std::vector<Law> laws(Pass pass);                // laws.cpp
void bind_cuda(Implementation& implementation);  // cuda.cpp

}  // namespace backcheck::properties::addmm
