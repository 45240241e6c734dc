#include <backcheck/harness/float_mode.hpp>

namespace backcheck::harness {

FloatMode current_float_mode() {
  FloatMode mode{};
  ::fegetmode(&mode);
  return mode;
}

InFloatMode::InFloatMode() { ::fesetmode(FE_DFL_MODE); }

InFloatMode::InFloatMode(const FloatMode& mode) { ::fesetmode(&mode); }

InFloatMode::~InFloatMode() { ::fesetmode(&outer_); }

Implementation in_float_mode(Implementation implementation, const FloatMode& mode) {
  implementation.prepare = [prepare = std::move(implementation.prepare),
                            mode](const Call& call) -> Launch {
    const InFloatMode preparing(mode);
    return [launch = prepare(call), mode] {
      const InFloatMode launching(mode);
      launch();
    };
  };
  return implementation;
}

}  // namespace backcheck::harness
