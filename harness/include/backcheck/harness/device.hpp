// Memory, a stream and a timer, on the host or on a GPU.
#pragma once

#include <memory>
#include <span>
#include <string>

#include <backcheck/harness/implementation.hpp>

namespace backcheck::harness {

struct GpuInfo {
  std::string card;  ///< empty if there is none
  std::string why_absent;
  std::string driver;
  std::string runtime;
  std::int64_t bytes = 0;

  bool present() const { return !card.empty(); }
};

/// Never throws, and makes no CUDA context.
GpuInfo find_gpu(int ordinal);

struct MemoryUse {
  std::size_t free;
  std::size_t total;

  /// Whether others hold over half, beside the caller's own bytes.
  bool is_crowded(std::size_t own) const { return total - free > total / 2 + own; }
};

/// Frees its memory when the last copy goes.
using DeviceMemory = std::shared_ptr<std::byte>;

/// All work is in order on one stream. Failures throw DeviceError.
class Device {
 public:
  static std::unique_ptr<Device> open(DeviceKind kind, int ordinal);

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual DeviceKind kind() const = 0;
  virtual void* stream() const = 0;
  /// On the host, all that a size can count.
  virtual MemoryUse memory_use() const = 0;
  /// Aligned to 256 bytes.
  virtual DeviceMemory allocate(std::size_t bytes) = 0;
  virtual void upload(std::byte* to, std::span<const std::byte> from) = 0;
  /// Waits for the stream.
  virtual void download(std::span<std::byte> to, const std::byte* from) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void fill(std::byte* to, std::byte value, std::size_t bytes) = 0;
  /// Downloads the listed rows, each of `to.size() / rows.size()` bytes.
  virtual void download_rows(std::span<std::byte> to, const std::byte* from,
                             std::span<const std::int64_t> rows) = 0;
  virtual void synchronize() = 0;
  /// Keeps the stream busy for longer than the host takes to enqueue a call.
  virtual void hold_stream() {}
  /// Lets a thread other than the one that opened the device use it.
  virtual void attach_thread() {}

  /// Commits, within memory of its own, a fault that this sanitizer tool must report.
  virtual void plant_fault(const std::string& tool) = 0;

  /// Captures the launch in a graph and runs that. Returns why not, if it cannot be captured.
  virtual std::optional<std::string> run_captured(const Launch& launch) = 0;
  /// Microseconds of the device's time, from a cold cache and without the delay of launching.
  virtual double time(const Launch& launch) = 0;
};

}  // namespace backcheck::harness
