#include "held_call.hpp"

#include <cstring>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/runner.hpp>

#include "stream.hpp"

namespace backcheck::python {

void View::write(std::span<const std::byte> bytes) const {
  if (const std::size_t size = shape.elements() * size_of(dtype); bytes.size() != size) {
    throw InvalidArgument("bytes", std::to_string(size), std::to_string(bytes.size()));
  }
  if (bytes.empty()) return;
  if (place.kind == harness::DeviceKind::cuda) return upload(data, bytes, stream);
  // A function that filled the output in place may return that very array.
  std::memmove(data, bytes.data(), bytes.size());
}

HeldCall::HeldCall(const harness::Call& call, Place place)
    : attributes(call.attributes), stream(call.stream) {
  const auto held = [&, memory = harness::memory_of_current_call()](const TensorView& view) {
    // Inputs are writable, as a kernel's are, so that a stray write is found and not refused.
    return View{const_cast<void*>(view.data),
                view.dtype,
                view.shape,
                {view.strides.begin(), view.strides.end()},
                place,
                stream,
                memory};
  };
  for (const auto& [name, view] : call.inputs) inputs[name] = held(view);
  for (const auto& [name, view] : call.outputs) outputs[name] = held(view);
}

void HeldCall::wait() const {
  if (stream != nullptr) wait_for(stream);
}

}  // namespace backcheck::python
