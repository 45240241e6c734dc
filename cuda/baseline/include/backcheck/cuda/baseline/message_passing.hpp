// Message passing in the usual design, to race and to judge: a thread and an atomic for each edge
// and feature. It trusts the indices, its results vary from run to run, and its float32 atomics
// flush subnormals to zero.
#pragma once

#include <cuda_runtime_api.h>

#include <backcheck/core/message_passing.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu::baseline {

std::size_t workspace_bytes(const SendUeRecvArgs& args);
std::size_t workspace_bytes(const SendUeRecvGradArgs& args);

void send_ue_recv(const SendUeRecvArgs& args, DeviceBytes workspace, cudaStream_t stream);
void send_ue_recv_grad(const SendUeRecvGradArgs& args, DeviceBytes workspace, cudaStream_t stream);

}  // namespace backcheck::gpu::baseline
