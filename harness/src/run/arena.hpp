#pragma once

#include <backcheck/harness/device.hpp>

#include "run/job.hpp"

namespace backcheck::harness {

/// Lays a call's buffers out between guard bands, in one block that goes to the device and back
/// in one copy each way. The block is reused, so new data arrives at old addresses.
class Arena {
 public:
  explicit Arena(Device& device) : device_(device) {}

  /// Uploads the inputs, poisons the outputs and scratch, and points `call` at them all.
  void place(const Job& job, const ScratchOf<std::size_t>& scratch, Call& call);

  /// Leaves the values, outputs and workspace to be delivered by work on a held stream. Whatever a
  /// kernel then does on another stream sees no inputs, and is overwritten.
  void deliver_late();

  /// Waits for the device, and returns the outputs and any write that the call should not have
  /// made.
  Outcome collect(const Job& job);

  /// Shares the ownership of every buffer.
  std::shared_ptr<const void> memory() const;

 private:
  struct Buffer {
    std::string name;
    std::size_t guard_begin;
    std::size_t begin;
    std::size_t end;
    std::size_t guard_end;
    std::byte guard;
    bool arrives_late;
    DeviceMemory own_allocation;
  };

  struct Block {
    DeviceMemory memory;
    std::size_t bytes = 0;
  };

  void upload_image(Block& to);
  const Buffer& add(const Job& job, const std::string& name, std::size_t bytes, std::size_t element,
                    std::byte fill, bool arrives_late);
  const Tensor& stored(const Job& job, const std::string& name) const;
  std::optional<Finding> check_inputs(const Job& job) const;
  void upload();
  std::byte* address(std::string_view name) const;
  std::span<const std::byte> contents(std::string_view name) const;
  const Buffer& find(std::string_view name) const;
  std::optional<Finding> check_guards() const;

  Device& device_;
  bool exact_allocations_ = false;
  Tensors spread_;  ///< the memory behind strided inputs
  std::vector<Buffer> buffers_;
  std::vector<std::byte> image_;
  Block block_;
  Block late_image_;
};

}  // namespace backcheck::harness
