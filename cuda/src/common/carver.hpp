#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <backcheck/core/error.hpp>
#include <backcheck/cuda/device_bytes.hpp>

namespace backcheck::gpu {

/// Cuts a caller's buffer into aligned pieces. With no buffer it only counts, so one routine
/// gives both a workspace's size and its layout.
class Carver {
 public:
  explicit Carver(DeviceBytes buffer = {})
      : buffer_(buffer),
        base_(std::max(aligned(reinterpret_cast<std::uintptr_t>(buffer.data)), kAlignment)) {}

  /// Null only for a count of 0, with a buffer or without.
  template <class T>
  T* take(std::size_t count) {
    if (count == 0) return nullptr;
    const std::size_t offset = aligned(used_);
    used_ = offset + count * sizeof(T);
    return reinterpret_cast<T*>(base_ + offset);  // NOLINT(performance-no-int-to-ptr)
  }

  /// Enough for the pieces so far, wherever the buffer starts.
  std::size_t bytes() const { return used_ == 0 ? 0 : used_ + kAlignment - 1; }

  /// What the pieces so far leave of the buffer, aligned.
  DeviceBytes rest() const {
    const std::uintptr_t first = base_ + aligned(used_);
    const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(buffer_.data) + buffer_.size;
    if (buffer_.data == nullptr || first >= end) return {};
    return {reinterpret_cast<void*>(first), end - first};  // NOLINT(performance-no-int-to-ptr)
  }

  void require_fit(std::string_view argument) const {
    if (bytes() > (buffer_.data == nullptr ? 0 : buffer_.size)) {
      throw InvalidArgument(
          argument, "at least " + std::to_string(bytes()) + " bytes",
          buffer_.data == nullptr ? "a null pointer" : std::to_string(buffer_.size));
    }
  }

 private:
  static constexpr std::size_t kAlignment = 256;
  static std::size_t aligned(std::size_t n) { return (n + kAlignment - 1) & ~(kAlignment - 1); }

  DeviceBytes buffer_;
  std::uintptr_t base_;
  std::size_t used_ = 0;
};

}  // namespace backcheck::gpu
