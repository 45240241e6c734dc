#include <backcheck/core/error.hpp>
#include <backcheck/harness/implementation.hpp>

namespace backcheck::harness {
namespace {

template <class View>
std::optional<View> find(const ByName<View>& views, std::string_view name) {
  const auto found = views.find(name);
  return found == views.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

const TensorView& Call::input(std::string_view name) const {
  const auto found = inputs.find(name);
  if (found == inputs.end()) throw InvalidArgument(name, "a tensor", "none");
  return found->second;
}

std::optional<TensorView> Call::optional_input(std::string_view name) const {
  return find(inputs, name);
}

std::optional<MutableTensorView> Call::output(std::string_view name) const {
  return find(outputs, name);
}

Call Call::reading(const Case& c) {
  Call call{{}, c.attributes, {}};
  for (const auto& [name, tensor] : c.inputs) call.inputs[name] = tensor.view();
  return call;
}

}  // namespace backcheck::harness
