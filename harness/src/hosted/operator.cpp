#include <backcheck/harness/host.hpp>

#include "signature/conduct.hpp"

namespace backcheck::harness {

std::shared_ptr<const Operator> hosted_operator(const std::string& name,
                                                const std::string& reference,
                                                std::string_view signature) {
  Operator op{.name = name, .reference = reference};
  describe_by(Signature::parse(signature), op);
  if (Draw draw(0, name); !draw_scalars(*op.signature, draw, {}))
    throw no_sizes_error(*op.signature);
  for (const Operand& input : op.signature->inputs) {
    if (input.has_gradient()) op.outputs.push_back(input.gradient());
  }
  const auto add_classes = [&](const auto& names) {
    op.classes.insert(op.classes.end(), names.begin(), names.end());
  };
  add_classes(kStyles);
  add_classes(kStridedLayouts);
  add_classes(kCallProbes);
  add_classes(kTorchProbes);
  add_classes(kAutogradProbes);
  add_classes(std::array{kMisalignedLayout, kExpandedLayout, kForwardMode, kSecondOrder, kAliasing,
                         kEmptyTensor});
  op.complete = [form = op.signature](const Case& c) {
    form->require_form(c);
    form->require_contents(c);
  };
  return std::make_shared<const Operator>(std::move(op));
}

}  // namespace backcheck::harness
