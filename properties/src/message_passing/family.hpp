// The parts of the description of send_ue_recv and send_ue_recv_grad.
#pragma once

#include <backcheck/core/message_passing.hpp>

#include "common/description.hpp"

namespace backcheck::properties::message_passing {

inline constexpr const char* kForward = "send_ue_recv";
inline constexpr const char* kBackward = "send_ue_recv_grad";

void register_family(Registry& registry);

// arguments.cpp: between the harness's named tensors and the operators' own arguments
Messages messages_of(const Call& call);
Messages messages_of(const Case& c);
SendUeRecvArgs forward_args(const Call& call);
SendUeRecvGradArgs backward_args(const Call& call);
void complete(Pass pass, Case& c);
ByName<TensorSpec> output_specs(Pass pass, const Case& c);
ByName<std::int64_t> sizes(const Case& c);
std::vector<Axis> axes(const Case& c);

// oracle.cpp
Expected expect_forward(const Case& c, const Arithmetic& arithmetic);
Expected expect_backward(const Case& c, const Arithmetic& arithmetic);
std::vector<std::int64_t> winning_edges(const Case& c);

// generator.cpp
std::vector<Setting> settings(Pass pass);
/// Those of a setting's values that cases of this type may have.
std::vector<std::string> choices(Pass pass, const std::string& name, DType dtype,
                                 const Where& where);
std::vector<std::string> draw_outputs(Pass pass, Draw& draw, bool has_y);
std::vector<DType> dtypes(Pass pass, const Where& where);
Generated generate(Pass pass, Draw& draw, const Request& request);

// classes.cpp
Classes all_classes();
Classes classify(const Case& c);

std::vector<Law> laws(Pass pass);           // laws.cpp
std::vector<Case> pinned_cases(Pass pass);  // pinned.cpp

// cpu.cpp: the reference in the working precision
void run_cpu_forward(const Call& call);
void run_cpu_backward(const Call& call);

void bind_cuda(Implementation& implementation);  // cuda.cpp

}  // namespace backcheck::properties::message_passing
