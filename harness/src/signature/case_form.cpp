// What a signature says of a case that is already there.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/limits.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

constexpr std::int64_t kValuesShown = 16;

std::optional<Scalar> held_scalar(const Case& c, const std::string& name) {
  const auto found =
      std::ranges::find(c.attributes, name, [](const auto& entry) { return entry.first; });
  if (found == c.attributes.end()) return std::nullopt;
  if (const auto* whole = std::get_if<std::int64_t>(&found->second)) return *whole;
  if (const auto* real = std::get_if<double>(&found->second)) return *real;
  return c.attributes.text(name);
}

/// As a case file holds it.
Scalar in_ascii(Scalar scalar) {
  if (auto* text = std::get_if<std::string>(&scalar)) {
    std::ranges::replace_if(*text, [](char c) { return c < ' ' || c > '~'; }, '?');
    *text = detail::lower_case(*text);
  }
  return scalar;
}

/// A case holds a flag as a number and None as nothing, so the choices tell what was meant.
Scalar as_chosen(const std::vector<Expression>& choices, const Scalar& held) {
  std::optional<Scalar> alike;
  for (const Expression& choice : choices) {
    if (!choice.names().empty()) continue;
    const Scalar value = choice({});
    if (value == held) return value;
    if (!alike && are_equal(in_ascii(value), in_ascii(held))) alike = value;
  }
  const auto is_condition = [](const Expression& choice) { return choice.is_condition(); };
  if (!alike && std::ranges::all_of(choices, is_condition)) return are_equal(held, true);
  return alike.value_or(held);
}

std::int64_t size_in_a_shape(const Signature& signature, const Case& c, const std::string& name) {
  for (const Operand& input : signature.inputs) {
    if (!c.inputs.contains(input.name)) continue;
    const Shape& shape = c.input(input.name).shape();
    const auto axis = std::ranges::find(input.axes, name, &Expression::text) - input.axes.begin();
    if (axis < std::min<std::int64_t>(shape.rank(), std::ssize(input.axes)))
      return shape[static_cast<int>(axis)];
  }
  throw InvalidArgument("it lacks " + name);
}

void require_sparse_form(const Operand& input, const Case& c, const Shape& shape) {
  const std::int64_t entries = c.input(input.key()).size();
  const auto require = [&](const std::string& part, const Shape& wanted) {
    const Tensor& tensor = c.input(input.name + part);
    if (tensor.shape() != wanted)
      throw InvalidArgument(input.name + part, to_string(wanted), to_string(tensor.shape()));
    if (part != ".values") detail::require_index_dtype(input.name + part, tensor.view());
  };
  require(".values", {entries});
  if (input.is("coo")) return require(".indices", {2, entries});
  require(".row_offsets", {shape[0] + 1});
  require(".col_indices", {entries});
}

std::string listed(const Tensor& tensor, int axis, std::int64_t first, std::int64_t elements) {
  if (axis == tensor.shape().rank()) return to_text(tensor.dtype(), tensor.get(first));
  const std::int64_t length = tensor.shape()[axis];
  const std::int64_t stride = elements / std::max<std::int64_t>(length, 1);
  const std::int64_t shown =
      std::min(length, std::max<std::int64_t>(1, kValuesShown / std::max<std::int64_t>(stride, 1)));
  std::vector<std::string> items;
  items.reserve(shown + 1);
  for (std::int64_t i = 0; i < shown; ++i)
    items.push_back(listed(tensor, axis + 1, first + i * stride, stride));
  if (shown < length) items.emplace_back("...");
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Tensor draw_cotangent(const Case& c, const std::string& name, const Shape& shape) {
  const std::string& style = c.conduct.style;
  const bool shares_style = style == "like signs" || style == "ties" || style == "zeros";
  Draw draw(c.check_seed, name);
  std::vector<double> values = draw_in_style(draw, shape, shares_style ? style : kStyles[0]);
  // As under a mean over millions of tokens. Training in float16 scales its loss for that reason.
  if (style == "tiny norms" && c.dtype != DType::float16) {
    for (double& value : values) value *= 0x1p-24;
  }
  Tensor cotangent = admitted({name}, shape, std::move(values), {}, c.dtype);
  const auto layout = c.conduct.layouts.find(kCotangents);
  if (layout == c.conduct.layouts.end() || layout->second != kBroadcastLayout) return cotangent;
  return broadcast(std::move(cotangent), draw);
}

}  // namespace

void set_scalars(Case& c, const Scalars& scalars) {
  for (const auto& [name, scalar] : scalars) {
    c.attributes.erase(name);
    if (const auto* flag = std::get_if<bool>(&scalar))
      c.attributes.set(name, std::int64_t{*flag ? 1 : 0});
    if (const auto* whole = std::get_if<std::int64_t>(&scalar)) c.attributes.set(name, *whole);
    if (const auto* real = std::get_if<double>(&scalar)) c.attributes.set(name, *real);
    if (const auto* text = std::get_if<std::string>(&scalar)) c.attributes.set(name, *text);
  }
}

Scalars Signature::scalars_of(const Case& c) const {
  Scalars scalars;
  for (const std::string& name : sizes) {
    const auto held = c.attributes.integer_if_present(name);
    scalars[name] = held ? *held : size_in_a_shape(*this, c, name);
  }
  for (const auto& [name, interval] : reals) {
    if (!c.attributes.contains(name)) throw InvalidArgument("it lacks " + name);
    scalars[name] = c.attributes.real_or(name, 0);
  }
  for (const auto& [name, values] : choices) {
    scalars[name] = as_chosen(values, held_scalar(c, name).value_or(Scalar()));
  }
  return scalars;
}

void Signature::require_form(const Case& c) const {
  const Scalars scalars = scalars_of(c);
  if (const auto copies = Copies::of(c); copies && !can_be_copied(*this, copies->size))
    throw InvalidArgument("it cannot be copied along " + copies->size);
  for (const Operand& input : inputs) {
    if (!c.inputs.contains(input.key())) {
      if (input.is("optional")) continue;
      throw InvalidArgument("it lacks " + input.key());
    }
    const Tensor& values = c.input(input.key());
    const Shape& shape =
        input.is_sparse() ? c.attributes.shape(input.name + ".shape") : values.shape();
    if (const Shape wanted = input.shape(scalars); shape != wanted) {
      throw InvalidArgument(
          fmt::format("{} is {}, not {}", input.name, to_string(shape), to_string(wanted)));
    }
    if (input.is_sparse()) require_sparse_form(input, c, shape);
    if (input.is_float() == is_integer(values.dtype()) ||
        (input.is_float() && values.dtype() != input.dtype.value_or(c.dtype))) {
      throw InvalidArgument(input.name, name_of(input.dtype.value_or(c.dtype)),
                            name_of(values.dtype()));
    }
  }
}

void Signature::require_contents(const Case& c) const {
  const Scalars scalars = scalars_of(c);
  for (const Expression& rule : constraints) {
    if (!rule.holds(scalars)) throw InvalidArgument("it breaks `" + rule.text() + "`");
  }
  for (const Operand& input : inputs) {
    if (!c.inputs.contains(input.key())) continue;
    if (input.is_sparse()) require_sparse_contents(c, input.name);
    if (!input.interval) continue;
    const Tensor& tensor = c.input(input.key());
    const auto [low, high] = input.is_float()
                                 ? input.interval->reals(scalars)
                                 : std::pair<double, double>(input.interval->integers(scalars));
    const auto rounded = [&](double value) { return round_to(tensor.dtype(), value); };
    const Wide special = rounded(input.special ? input.special->real(scalars) : low);
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const Wide value = tensor.get(i);
      if (value == special || (rounded(low) <= value && value <= rounded(high))) continue;
      throw InvalidArgument(input.name, "values in the signature's range",
                            to_text(tensor.dtype(), value));
    }
  }
}

std::string Signature::describe(const Case& c) const {
  const Scalars scalars = scalars_of(c);
  std::string lines;
  for (const std::string& name : scalar_names())
    lines += name + "=" + to_text(scalars.at(name)) + " ";
  std::vector<std::string> wanted;
  for (const Operand& input : inputs) {
    if (c.asks_for(input.gradient())) wanted.push_back(input.key());
  }
  lines +=
      wanted.empty() ? "gradients=none\n" : fmt::format("gradients={}\n", fmt::join(wanted, ","));
  const auto add = [&](const std::string& label, const std::string& name, std::string_view type) {
    const Tensor& tensor = c.input(name);
    const std::string layout = layout_of(c, name);
    lines += fmt::format("{}: {} {}{} = {}\n", label, type, to_string(tensor.shape()),
                         layout.empty() ? "" : ", " + layout, listed(tensor, 0, 0, tensor.size()));
  };
  for (const Operand& input : inputs) {
    if (!c.inputs.contains(input.key())) lines += input.name + ": None\n";
    for (const auto& [name, tensor] : c.inputs) {
      if (argument_of(name) != input.name || c.conduct.aliases.contains(name) ||
          name.starts_with(kCotangent))
        continue;
      const bool has_own_type = input.dtype && name == input.key();
      add(name, name, has_own_type ? input.type_name() : std::string(name_of(tensor.dtype())));
    }
  }
  for (const auto& [name, tensor] : c.inputs) {
    if (name.starts_with(kCotangent))
      add(name.substr(kCotangent.size()) + "_grad", name, name_of(c.dtype));
  }
  for (const auto& [name, other] : c.conduct.aliases)
    lines += fmt::format("{}: the same tensor as {}\n", name, other);
  for (const std::string& way : {c.conduct.probe, c.conduct.derivative}) {
    if (!way.empty()) lines += "with " + way + "\n";
  }
  return lines;
}

std::string layout_of(const Case& c, const std::string& name) {
  const auto found = c.conduct.layouts.find(name.starts_with(kCotangent) ? kCotangents : name);
  if (found == c.conduct.layouts.end()) return "";
  const std::string& layout = found->second;
  const int least_rank = layout == "channels last"     ? 4
                         : layout == "permuted"        ? 3
                         : layout == "transposed"      ? 2
                         : layout == kMisalignedLayout ? 0
                                                       : 1;
  const Tensor& tensor = c.input(name);
  return tensor.size() > 0 && tensor.shape().rank() >= least_rank ? layout : "";
}

Tensor cropped(const Tensor& tensor, const Shape& shape, bool keeps_end) {
  if (tensor.shape().rank() != shape.rank() || tensor.size() == 0) {
    std::vector<std::int64_t> positions = all_positions(shape.elements());
    for (std::int64_t& position : positions) position %= std::max<std::int64_t>(tensor.size(), 1);
    return tensor.size() == 0 ? Tensor(tensor.dtype(), shape) : tensor.gather(positions, shape);
  }
  Tensor result = tensor;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t old = tensor.shape()[axis];
    if (old == shape[axis]) continue;
    std::vector<std::int64_t> kept = all_positions(shape[axis]);
    for (std::int64_t& position : kept)
      position = ((position + (keeps_end ? old - shape[axis] : 0)) % old + old) % old;
    result = result.take(axis, kept);
  }
  return result;
}

Tensor broadcast(Tensor tensor, Draw& draw) {
  const Shape shape = tensor.shape();
  if (tensor.size() <= 1) return tensor;
  std::vector<int> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  for (const int sure = draw.pick(axes); const int axis : axes) {
    if (axis == sure || draw.chance(0.25))
      tensor = tensor.take(axis, std::vector<std::int64_t>(shape[axis]));
  }
  return tensor;
}

void settle_cotangents(const Signature& signature, std::vector<OutputForm> outputs, Case& c) {
  const Scalars scalars = signature.scalars_of(c);
  for (std::size_t i = 0; c.conduct.derivative.empty() && i < signature.outputs.size(); ++i) {
    const Operand& declared = signature.outputs[i];
    const auto named = std::ranges::find(outputs, declared.name, &OutputForm::name);
    OutputForm& output = named != outputs.end() ? *named : outputs.at(i);
    output.is_float = output.is_float && !declared.is("nograd");
    if (output.shape == declared.shape(scalars)) continue;
    std::vector<std::string> axes;
    std::ranges::transform(declared.axes, std::back_inserter(axes), &Expression::text);
    const std::string described = signature.describe(c);
    throw SignatureError(fmt::format("{}: [{}]", output.name, fmt::join(axes, ", ")),
                         fmt::format("the reference's is {} at {}", to_string(output.shape),
                                     described.substr(0, described.find(" gradients="))));
  }
  std::erase_if(outputs, [&](const OutputForm& output) {
    return !output.is_float || c.conduct.derivative == kForwardMode;
  });
  if (c.conduct.probe == kOneCotangent && !outputs.empty())
    outputs = {outputs[c.check_seed % outputs.size()]};
  Tensors settled;
  for (const OutputForm& output : outputs) {
    const std::string name = std::string(kCotangent) + output.name;
    settled[name] = c.inputs.contains(name)
                        ? cropped(c.input(name), output.shape, c.conduct.keeps_end)
                        : draw_cotangent(c, name, output.shape);
  }
  std::erase_if(c.inputs, [](const auto& input) { return input.first.starts_with(kCotangent); });
  c.inputs.merge(settled);
  for (auto& [name, tensor] : c.inputs) {
    if (layout_of(c, name) != kExpandedLayout) continue;
    tensor = tensor.gather(std::vector<std::int64_t>(tensor.size()), tensor.shape());
  }
}

}  // namespace backcheck::harness
