#include <algorithm>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/device_pool.hpp>

#include "run/guards.hpp"

namespace backcheck::harness {

std::byte* DevicePool::take_bytes(std::size_t bytes) {
  bytes = (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
  if (blocks_.empty() || blocks_.back().used + bytes > blocks_.back().bytes) grow(bytes);
  Block& block = blocks_.back();
  block.used += bytes;
  return block.memory.get() + block.used - bytes;
}

std::size_t DevicePool::held_bytes() const {
  std::size_t held = 0;
  for (const Block& block : blocks_) held += block.bytes;
  return held;
}

void DevicePool::grow(std::size_t bytes) {
  const std::size_t held = held_bytes();
  const std::size_t free = device_.memory_use().free;
  const std::size_t allowed = free > held ? (free - held) / 2 : 0;
  if (bytes > allowed) throw std::bad_alloc();
  if (blocks_.empty()) bytes = std::clamp(usual_bytes_, bytes, allowed);
  try {
    blocks_.push_back({device_.allocate(bytes), bytes});
  } catch (const DeviceError&) {
    throw std::bad_alloc();
  }
}

std::byte* DevicePool::take_apart(std::size_t bytes) {
  return apart_.emplace_back(device_.allocate(bytes)).get();
}

void DevicePool::reset() {
  apart_.clear();
  if (blocks_.size() == 1) {
    blocks_.front().used = 0;
    return;
  }
  // One block then holds any case as large as the last.
  std::size_t used = 0;
  for (const Block& block : blocks_) used += block.used;
  usual_bytes_ = std::max(usual_bytes_, used + used / 4);
  blocks_.clear();
}

std::shared_ptr<const void> DevicePool::memory() const {
  return std::make_shared<std::pair<std::vector<Block>, std::vector<DeviceMemory>>>(blocks_,
                                                                                    apart_);
}

}  // namespace backcheck::harness
