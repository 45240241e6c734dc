#pragma once

#include <backcheck/harness/working_sizes.hpp>

#include "run/job.hpp"

namespace backcheck::harness {

/// The call of a recipe. As an Arena, but no tensor ever leaves the device.
class ResidentCall {
 public:
  /// Makes the inputs and the expected outputs. Throws std::bad_alloc if they do not fit.
  ResidentCall(const Operator& op, const Job& job, DevicePool& pool);

  /// With views that have no data yet.
  Call described() const;
  /// Stores the inputs, poisons the outputs and scratch, and points `call` at them all.
  void place(const ScratchOf<std::size_t>& scratch, Call& call);
  /// Waits for the device, and judges the call's conduct and its results.
  Outcome collect(const Arithmetic& arithmetic);

 private:
  struct Buffer {
    std::string name;
    std::byte* data;
    std::int64_t bytes;
    std::int64_t guard_bytes;  ///< on each side
    std::byte guard;
  };

  std::span<std::byte> add(const std::string& name, std::size_t bytes, std::size_t element,
                           std::byte fill);
  const std::byte* address(std::string_view name) const;
  std::optional<Finding> find_stray_write();

  const Job& job_;
  const Case& case_;
  DevicePool& pool_;
  Made made_;
  std::vector<Buffer> buffers_;
};

}  // namespace backcheck::harness
