#pragma once

#include <cstdint>
#include <vector>

#include <backcheck/harness/device.hpp>

namespace backcheck::harness {

/// Memory for one case at a time. It is kept from case to case, since allocating is slow.
class DevicePool {
 public:
  explicit DevicePool(Device& device) : device_(device) {}

  Device& device() const { return device_; }

  /// Aligned to 256 bytes. Throws std::bad_alloc rather than take over half of what is free, since
  /// a kernel may allocate too.
  template <class T>
  T* take(std::int64_t count) {
    return reinterpret_cast<T*>(take_bytes(count * sizeof(T)));
  }

  /// With every byte set to `fill`.
  template <class T>
  T* filled(std::int64_t count, std::byte fill = {}) {
    T* array = take<T>(count);
    device_.fill(reinterpret_cast<std::byte*>(array), fill, count * sizeof(T));
    return array;
  }

  /// Waits for the stream.
  template <class T>
  T read(const T* from) const {
    T value{};
    device_.download(std::as_writable_bytes(std::span(&value, 1)),
                     reinterpret_cast<const std::byte*>(from));
    return value;
  }

  /// An allocation of exactly this size, whose ends a sanitizer knows.
  std::byte* take_apart(std::size_t bytes);

  bool is_crowded() const { return device_.memory_use().is_crowded(held_bytes()); }

  /// Takes back all that was taken.
  void reset();
  /// Shares the ownership of all that has been taken.
  std::shared_ptr<const void> memory() const;

 private:
  struct Block {
    DeviceMemory memory;
    std::size_t bytes;
    std::size_t used = 0;
  };

  std::byte* take_bytes(std::size_t bytes);
  std::size_t held_bytes() const;
  void grow(std::size_t bytes);

  Device& device_;
  std::vector<Block> blocks_;
  std::vector<DeviceMemory> apart_;
  std::size_t usual_bytes_ = std::size_t{4} << 20;  ///< of a new block
};

/// Into rising order, on the pool's device.
void sort(DevicePool& pool, std::uint64_t* keys, std::int64_t count);

}  // namespace backcheck::harness
