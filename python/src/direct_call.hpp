// A call of a built-in kernel on a framework's own memory, with no judge.
#pragma once

#include "held_call.hpp"
#include "plans.hpp"

namespace backcheck::python {

/// Each member throws InvalidArgument, Unsupported or DeviceError before anything is written. The
/// callers take turns, under Python's lock, as a shared BlasContext needs.
class DirectCall {
 public:
  DirectCall(harness::Call call, Place place);

  Kept plan_graph(const PlanMemory& memory) const;
  Kept plan_pattern(const PlanMemory& memory) const;
  Kept plan_product(const std::string& op, const PlanMemory& memory) const;

  /// On a GPU it only enqueues, and a bad index fails an assertion on the device.
  void run(const std::string& op, harness::ByName<MutableTensorView> outputs, const Kept* plan,
           const Allocate& workspace) const;

 private:
  bool is_on_gpu() const { return place_.kind == harness::DeviceKind::cuda; }

  harness::Call call_;
  Place place_;
};

}  // namespace backcheck::python
