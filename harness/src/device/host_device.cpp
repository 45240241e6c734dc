#include <algorithm>
#include <chrono>

#include "device/backends.hpp"

namespace backcheck::harness {
namespace {

constexpr std::align_val_t kAlignment{256};

class HostDevice : public Device {
 public:
  DeviceKind kind() const override { return DeviceKind::cpu; }
  void* stream() const override { return nullptr; }
  MemoryUse memory_use() const override { return {SIZE_MAX, SIZE_MAX}; }

  DeviceMemory allocate(std::size_t bytes) override {
    return {static_cast<std::byte*>(::operator new(bytes, kAlignment)),
            [](std::byte* memory) { ::operator delete(memory, kAlignment); }};
  }

  void upload(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
  }
  void download(std::span<std::byte> to, const std::byte* from) override {
    std::copy_n(from, to.size(), to.data());
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::copy_n(from, bytes, to);
  }
  void fill(std::byte* to, std::byte value, std::size_t bytes) override {
    std::fill_n(to, bytes, value);
  }

  void download_rows(std::span<std::byte> to, const std::byte* from,
                     std::span<const std::int64_t> rows) override {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t row_bytes = to.size() / rows.size();
      std::copy_n(from + rows[i] * row_bytes, row_bytes, to.data() + i * row_bytes);
    }
  }

  void synchronize() override {}

  void plant_fault(const std::string& /*tool*/) override {
    const DeviceMemory memory = allocate(kPlantedBytes);
    // Valgrind drops a load whose value goes nowhere.
    volatile std::byte* const bytes = memory.get();
    const volatile std::size_t past_the_end = kPlantedBytes;  // hidden from the compiler
    bytes[0] = bytes[past_the_end];
  }

  std::optional<std::string> run_captured(const Launch& /*launch*/) override {
    return "the CPU has no graphs";
  }

  double time(const Launch& launch) override {
    const auto start = std::chrono::steady_clock::now();
    launch();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  }
};

}  // namespace

std::unique_ptr<Device> Device::open(DeviceKind kind, int ordinal) {
  return kind == DeviceKind::cuda ? open_cuda_device(ordinal) : std::make_unique<HostDevice>();
}

}  // namespace backcheck::harness
