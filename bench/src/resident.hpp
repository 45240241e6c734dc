#pragma once

#include <backcheck/harness/device.hpp>
#include <backcheck/harness/judge.hpp>

#include "workload.hpp"

namespace backcheck::bench {

/// A problem's tensors in a device's memory.
class Resident {
 public:
  Resident(Device& device, const Problem& problem);

  /// Calls with no scratch yet, on one of the problem's index sets.
  Call call(std::size_t index_set) const;
  Call forward_call(std::size_t index_set) const;

  void poison_outputs(bool with_indices) const;
  /// The samples' cases, with their parts of the inputs as the device holds them.
  std::vector<Case> sampled_cases() const;
  Tensors sampled_outputs() const;

 private:
  MutableTensorView allocate(const TensorSpec& spec);
  MutableTensorView upload(const Tiled& tiled);
  Tensor download(const TensorView& view, const Slice& slice) const;

  Device& device_;
  const Problem& problem_;
  std::vector<DeviceMemory> memory_;
  std::vector<ByName<TensorView>> indices_;
  ByName<TensorView> values_;
  ByName<MutableTensorView> outputs_;
  ByName<MutableTensorView> forward_outputs_;
};

}  // namespace backcheck::bench
