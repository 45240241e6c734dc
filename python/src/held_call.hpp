// A call in a form that Python can keep for as long as it likes.
#pragma once

#include <memory>

#include <backcheck/harness/implementation.hpp>

namespace backcheck::python {

struct Place {
  harness::DeviceKind kind = harness::DeviceKind::cpu;
  int ordinal = 0;
};

struct View {
  void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  std::vector<std::int64_t> strides;  ///< in elements; empty for row-major
  Place place;
  void* stream = nullptr;
  /// A function may keep its arrays, or a debugger or a traceback may.
  std::shared_ptr<const void> memory;

  /// Fills a row-major view from the host.
  void write(std::span<const std::byte> bytes) const;
};

struct HeldCall {
  HeldCall(const harness::Call& call, Place place);

  /// Returns when the inputs have arrived.
  void wait() const;

  harness::ByName<View> inputs;
  harness::ByName<View> outputs;
  harness::Attributes attributes;
  void* stream = nullptr;  ///< null on the CPU
};

}  // namespace backcheck::python
