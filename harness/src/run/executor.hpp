#pragma once

#include <backcheck/core/error.hpp>
#include <backcheck/harness/device_pool.hpp>

#include "run/arena.hpp"

namespace backcheck::harness {

inline constexpr const char* kMemoryCheck = "memory";

/// The device failed the harness, and the kernel is not to blame.
class MachineFault : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Makes calls in this process, one at a time.
class Executor {
 public:
  Executor(DeviceKind kind, int gpu_ordinal);

  /// Whatever the implementation's own code throws is its outcome.
  Outcome run(const Operator& op, const Implementation& implementation, const Job& job);

  Device& device() const { return *device_; }

 private:
  Outcome run_recipe(const Operator& op, const Implementation& implementation, const Job& job);
  Outcome run_on_bad_index(const Implementation& implementation, const Job& job);
  /// Returns what is wrong, if the call cannot be launched as the job says.
  std::optional<Finding> start(const Launch& launch, const Job& job);
  Outcome run_alone(const Implementation& implementation, const Job& job);
  Outcome run_beside_rival(const Implementation& implementation, const Job& job,
                           const Tensors& rival_inputs);
  Call described(const Job& job) const;
  /// Places the job's buffers, and builds the plan.
  Launch prepare(const Implementation& implementation, const Job& job);
  Outcome attempt(const std::function<Outcome()>& step);

  DeviceKind kind_;
  int gpu_ordinal_;
  std::unique_ptr<Device> device_;
  Arena arena_;
  DevicePool pool_;
  std::shared_ptr<const void> memory_;
  std::unique_ptr<Executor> rival_;
};

}  // namespace backcheck::harness
