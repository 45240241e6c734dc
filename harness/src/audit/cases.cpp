#include "audit/cases.hpp"

#include <algorithm>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {

std::vector<std::string> operands_of(const Operator& op, const Case& c) {
  std::vector<std::string> names;
  for (const auto& [name, kind] : op.inputs) {
    if (kind == InputKind::value && c.inputs.contains(name)) names.push_back(name);
  }
  return names;
}

Case draw_small_case(const Operator& op, Draw& draw, DType dtype, const Where& where,
                     std::int64_t most_elements) {
  constexpr int kTries = 4;
  Case c = op.generate(draw, {dtype, where, nullptr}).c;
  for (int tries = 1; tries < kTries && c.input_elements() > most_elements; ++tries) {
    c = op.generate(draw, {dtype, where, nullptr}).c;
  }
  c.check_seed = draw.bits() >> 1;  // a case file holds it as an int64
  op.complete(c);
  if (c.outputs.size() < op.outputs.size()) c.outputs = possible_outputs(op, c);
  return c;
}

Case draw_case(const Operator& op, Draw& draw, DType dtype, const Where& where) {
  return draw_small_case(op, draw, dtype, where, INT64_MAX);
}

std::optional<Case> with_values(const Operator& op, Case c, const Fill& fill) {
  for (const std::string& name : operands_of(op, c)) {
    c.inputs[name] = fill(name, {c.dtype, c.input(name).shape()});
  }
  try {
    recompute_saved(op, c);
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
  return c;
}

Case with_values(const Operator& op, const Case& c, Draw& draw, ValueClass values) {
  const std::string leader = draw.one_of(operands_of(op, c));
  const Fill fill = [&](const std::string& name, const TensorSpec& spec) {
    return draw_values(draw, spec, values, {name == leader});
  };
  return with_values(op, c, fill).value_or(c);
}

Tensor filled(const TensorSpec& spec, Wide value) {
  const std::vector<std::int64_t> first(spec.shape.elements());
  return Tensor(spec.dtype, {1}, {value}).gather(first, spec.shape);
}

Where with_unit_scalars(const Operator& op, Where where) {
  for (const Setting& setting : op.settings) {
    if (setting.domain == Domain::real && !where.clauses().contains(setting.name)) {
      where.add(setting.name + "=1");
    }
  }
  return where;
}

}  // namespace backcheck::harness
