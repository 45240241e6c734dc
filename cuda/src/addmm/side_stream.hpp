#pragma once

#include "blas/state.hpp"
#include "common/status.hpp"

namespace backcheck::gpu::affine {

/// Forks the context's side stream off a stream. Only events order the two, so a graph can capture
/// them.
class SideStream {
 public:
  SideStream(const BlasState& state, cudaStream_t stream) : state_(state), stream_(stream) {
    order(stream_, get());
  }

  cudaStream_t get() const { return state_.side.get(); }
  void join() const { order(get(), stream_); }

 private:
  void order(cudaStream_t earlier, cudaStream_t later) const {
    check_status(cudaEventRecord(state_.marker.get(), earlier), "recording an event");
    check_status(cudaStreamWaitEvent(later, state_.marker.get()), "waiting for an event");
  }

  const BlasState& state_;
  cudaStream_t stream_;
};

}  // namespace backcheck::gpu::affine
