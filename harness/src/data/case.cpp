#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/case.hpp>
#include <backcheck/harness/settings.hpp>

namespace backcheck::harness {
namespace {

constexpr std::int64_t kMostValuesShown = 48;

std::string nested_values(const Tensor& tensor, int axis, std::int64_t& next) {
  if (axis == tensor.shape().rank()) return to_text(tensor.dtype(), tensor.get(next++));
  std::vector<std::string> parts;
  for (std::int64_t i = 0; i < tensor.shape()[axis]; ++i) {
    if (next >= kMostValuesShown) {
      parts.emplace_back("...");
      break;
    }
    parts.push_back(nested_values(tensor, axis + 1, next));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace

std::string to_text(const Attribute& attribute) {
  if (const auto* shape = std::get_if<Shape>(&attribute)) return to_string(*shape);
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  if (const auto* real = std::get_if<double>(&attribute)) return fmt::format("{}", *real);
  return std::to_string(std::get<std::int64_t>(attribute));
}

const std::string& Attributes::text(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw InvalidArgument(name, "a name", "none");
  if (const auto* text = std::get_if<std::string>(&found->second)) return *text;
  throw InvalidArgument(name, "a name", to_text(found->second));
}

std::int64_t Attributes::integer(std::string_view name) const {
  if (const auto found = integer_if_present(name)) return *found;
  throw InvalidArgument(name, "an integer", "none");
}

std::optional<std::int64_t> Attributes::integer_if_present(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  if (const auto* integer = std::get_if<std::int64_t>(&found->second)) return *integer;
  throw InvalidArgument(
      name, "an integer",
      (std::holds_alternative<double>(found->second) ? "the float " : "the text ") +
          to_text(found->second));
}

const Shape& Attributes::shape(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw InvalidArgument(name, "a list of sizes", "none");
  if (const auto* shape = std::get_if<Shape>(&found->second)) return *shape;
  throw InvalidArgument(name, "a list of sizes", to_text(found->second));
}

double Attributes::real_or(std::string_view name, double absent) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return absent;
  if (const auto* real = std::get_if<double>(&found->second)) return *real;
  if (const auto* integer = std::get_if<std::int64_t>(&found->second)) {
    return static_cast<double>(*integer);
  }
  throw InvalidArgument(name, "a number", "'" + to_text(found->second) + "'");
}

bool Attributes::flag_or(std::string_view name, bool absent) const {
  const auto found = values_.find(name);
  return found == values_.end() ? absent : parse_flag(name, to_text(found->second));
}

const Tensor& Case::input(std::string_view name) const {
  const auto found = inputs.find(name);
  if (found == inputs.end()) throw InvalidArgument(name, "a tensor", "none");
  return found->second;
}

bool Case::asks_for(std::string_view output) const {
  return std::ranges::find(outputs, argument_of(output)) != outputs.end();
}

std::int64_t Case::input_elements() const {
  std::int64_t elements = 0;
  for (const auto& [name, tensor] : inputs) elements += tensor.size();
  return elements;
}

std::string describe(const Case& c) {
  std::string text;
  for (const auto& [name, value] : c.attributes)
    text += fmt::format("{}={} ", name, to_text(value));
  text += fmt::format("outputs={}\n", fmt::join(c.outputs, ","));
  if (c.recipe) {
    text += "sizes:";
    for (const auto& [name, size] : c.recipe->sizes) text += fmt::format(" {}={}", name, size);
    text += fmt::format("\nmade from seed {}", c.recipe->seed);
    for (const auto& [name, choice] : c.recipe->choices)
      text += fmt::format("; {}: {}", name, choice);
    text += "\n";
  }
  for (const auto& [name, tensor] : c.inputs) {
    std::int64_t next = 0;
    text +=
        fmt::format("{}: {} {} = {}\n", name, name_of(tensor.dtype()), to_string(tensor.shape()),
                    tensor.size() == 0 ? "[]" : nested_values(tensor, 0, next));
  }
  return text;
}

}  // namespace backcheck::harness
