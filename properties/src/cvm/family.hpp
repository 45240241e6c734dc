// The parts of the description of cvm and cvm_grad.
#pragma once

#include <backcheck/core/cvm.hpp>

#include "common/description.hpp"

namespace backcheck::properties::cvm {

inline constexpr const char* kForward = "cvm";
inline constexpr const char* kBackward = "cvm_grad";

// family.cpp
void register_family(Registry& registry);
bool uses_cvm(const Attributes& attributes);
ByName<std::int64_t> sizes(Pass pass, const Case& c);
CvmArgs forward_args(const Call& call);
/// With no x_grad in the call, its view has the right shape and no data.
CvmGradArgs backward_args(const Call& call);

// oracle.cpp
Expected expect(Pass pass, const Case& c, const Arithmetic& arithmetic);
void run_cpu(Pass pass, const Call& call);

// generator.cpp
Classes all_classes(Pass pass);
Classes classify(Pass pass, const Case& c);
Generated generate(Pass pass, Draw& draw, const Request& request);

std::vector<Law> laws(Pass pass);                // laws.cpp
void bind_cuda(Implementation& implementation);  // cuda.cpp

}  // namespace backcheck::properties::cvm
