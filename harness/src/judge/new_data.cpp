#include "judge/new_data.hpp"

#include <algorithm>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

std::vector<std::string> value_inputs(const Operator& op, const Case& c) {
  std::vector<std::string> names;
  for (const InputSpec& input : op.inputs) {
    if (input.kind == InputKind::value && c.inputs.contains(input.name))
      names.push_back(input.name);
  }
  return names;
}

}  // namespace

std::optional<Case> rearranged(const Operator& op, const Case& c) {
  Case other = c;
  for (const std::string& name : value_inputs(op, c)) {
    const std::span<std::byte> bytes = other.inputs.at(name).bytes();
    if (!bytes.empty()) std::ranges::rotate(bytes, bytes.begin() + size_of(c.input(name).dtype()));
  }
  for (const Axis& axis : op.axes(c)) {
    for (const std::string& name : axis.indexed_by) {
      std::vector<std::int64_t> indices = c.input(name).indices();
      for (std::int64_t& index : indices) index = (index + 1) % axis.size;
      other.inputs.at(name) =
          Tensor::of_indices(c.input(name).dtype(), indices).reshaped(c.input(name).shape());
    }
  }
  if (other == c) return std::nullopt;
  recompute_saved(op, other);
  return other;
}

void redraw_values(const Operator& op, Generated& generated, Draw& draw) {
  Case& c = generated.c;
  const ValueClass values = draw_value_class(draw, c.dtype);
  const std::vector<std::string> names = value_inputs(op, c);
  const std::string leader = draw.one_of(names);
  for (const std::string& name : names) {
    c.inputs.at(name) = draw_values(draw, c.input(name).spec(), values, {name == leader});
  }
  for (std::string& reached : generated.classes) {
    if (!reached.starts_with("values: ")) continue;
    reached = "values: " + std::string(kValueClassNames.at(static_cast<int>(values)));
  }
  recompute_saved(op, c);
}

}  // namespace backcheck::harness
