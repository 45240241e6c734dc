// How a thread rounds, and whether it flushes subnormals. A library that was linked with
// -ffast-math changes that when it is loaded, which the judge must not follow.
#pragma once

#include <cfenv>

#include <backcheck/harness/implementation.hpp>

namespace backcheck::harness {

using FloatMode = femode_t;

FloatMode current_float_mode();

/// Sets this thread's mode while it lives. Threads that start meanwhile inherit it.
class InFloatMode {
 public:
  /// IEEE 754's default, which the judge needs.
  InFloatMode();
  explicit InFloatMode(const FloatMode& mode);
  InFloatMode(const InFloatMode&) = delete;
  InFloatMode& operator=(const InFloatMode&) = delete;
  ~InFloatMode();

  /// The mode that the thread had, and will have again.
  const FloatMode& outer() const { return outer_; }

 private:
  FloatMode outer_ = current_float_mode();
};

/// The kernel runs in `mode`, as it would without us, and any change that it makes ends with the
/// call.
Implementation in_float_mode(Implementation implementation, const FloatMode& mode);

}  // namespace backcheck::harness
