#include "files/hosted_case.hpp"

#include <algorithm>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/host.hpp>
#include <backcheck/harness/limits.hpp>

#include "files/fields.hpp"
#include "files/npy.hpp"
#include "record/src/archive.hpp"
#include "signature/conduct.hpp"

namespace backcheck::harness {
namespace {

constexpr const char* kSignature = "conduct.signature";
constexpr std::string_view kLayout = "conduct.layout.";
constexpr std::string_view kAlias = "conduct.alias.";
constexpr std::string_view kArgument = "argument.";

std::string joined(std::string_view prefix, std::string_view name) {
  return std::string(prefix).append(name);
}
constexpr std::array kLabels{"operator", "implementation", "outputs", "check_seed"};

/// What the first format held as JSON.
struct OldConduct {
  std::vector<std::string> gradients;
  std::map<std::string, std::string> layouts;
  std::map<std::string, std::string> aliases;
  std::string derivative;
  std::int64_t seed = 0;
};

void fields(reports::Archive& field, OldConduct& conduct) {
  field.required("gradients", conduct.gradients);
  field("layouts", conduct.layouts);
  field("aliases", conduct.aliases);
  field("derivative", conduct.derivative);
  field("seed", conduct.seed);
}

void rename(Arrays& arrays, const std::string& from, const std::string& to) {
  if (auto node = arrays.extract(from)) arrays[to] = std::move(node.mapped());
}

std::string text_of(const Arrays& arrays, const std::string& name) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) return "";
  if (const auto* text = std::get_if<std::string>(&found->second)) return *text;
  throw InvalidArgument(name, "text", "numbers");
}

void require_among(const std::string& name, const std::string& value,
                   std::vector<std::string_view> known) {
  if (!value.empty() && std::ranges::count(known, value) == 0)
    throw InvalidArgument(name, "one that backcheck knows", "'" + excerpt(value) + "'");
}

Conduct conduct_of(const Arrays& arrays, const Case& c) {
  Conduct conduct{.style = text_of(arrays, "conduct.style"),
                  .probe = text_of(arrays, "conduct.probe"),
                  .derivative = text_of(arrays, "conduct.derivative")};
  require_among("conduct.style", conduct.style, {kStyles.begin(), kStyles.end()});
  if (kind_of_probe({.conduct = conduct}) == conduct.probe &&
      std::ranges::count(kTorchProbes, conduct.probe) == 0 &&
      std::ranges::count(kAutogradProbes, conduct.probe) == 0)
    require_among("conduct.probe", conduct.probe, {kCallProbes.begin(), kCallProbes.end()});
  require_among("conduct.derivative", conduct.derivative, {kForwardMode, kSecondOrder});
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(kLayout)) {
      std::vector<std::string_view> known(kStridedLayouts.begin(), kStridedLayouts.end());
      known.emplace_back(kMisalignedLayout);
      if (name == joined(kLayout, kCotangents)) known.emplace_back(kExpandedLayout);
      require_among(name, conduct.layouts[name.substr(kLayout.size())] = text_of(arrays, name),
                    known);
    } else if (name.starts_with(kAlias)) {
      const std::string second = name.substr(kAlias.size());
      const std::string& first = conduct.aliases[second] = text_of(arrays, name);
      if (c.input(second).spec() != c.input(first).spec())
        throw InvalidArgument(name, "a tensor like it", first);
    }
  }
  return conduct;
}

Attribute attribute_of(const std::string& name, const Array& array) {
  if (const auto* text = std::get_if<std::string>(&array)) return *text;
  const auto& tensor = std::get<Tensor>(array);
  if (name.ends_with(".shape") && is_integer(tensor.dtype())) return Shape(tensor.indices());
  if (tensor.size() != 1) throw InvalidArgument(name, "one value", to_string(tensor.shape()));
  if (is_integer(tensor.dtype())) return tensor.indices().front();
  return static_cast<double>(tensor.get(0));
}

}  // namespace

void migrate(Arrays& arrays) {
  if (!arrays.contains("check.conduct")) return;
  OldConduct conduct;
  try {
    conduct = reports::read_json<OldConduct>(text_of(arrays, "check.conduct"));
  } catch (const std::invalid_argument& error) {
    throw InvalidArgument(std::string("check.conduct: ") + error.what());
  }
  arrays.erase("check.conduct");
  for (const char* label : kLabels) rename(arrays, label, joined(kArgument, label));
  rename(arrays, "check.signature", kSignature);
  std::string outputs;
  for (const std::string& key : conduct.gradients)
    outputs += (outputs.empty() ? "" : ",") + std::string(argument_of(key)) + "_grad";
  arrays["outputs"] = outputs;
  arrays["check_seed"] = to_array(conduct.seed);
  arrays["conduct.derivative"] = conduct.derivative;
  for (const auto& [name, layout] : conduct.layouts) arrays[joined(kLayout, name)] = layout;
  for (const auto& [name, other] : conduct.aliases) arrays[joined(kAlias, name)] = other;
}

const Operator* users_operator(const Registry& registry, const Arrays& arrays,
                               const Attributes& labels) {
  if (!arrays.contains(kSignature)) return nullptr;
  const std::string text = text_of(arrays, kSignature);
  const std::string name = labels.contains("operator") ? labels.text("operator") : "";
  std::vector<const Operator*> alike;
  for (const Operator* op : registry.operators()) {
    if (!op->is_hosted()) continue;
    if (name == detail::lower_case(op->name)) return op;
    if (op->signature->text == text) alike.push_back(op);
  }
  // `check` names an operator after its reference, and a suite need not.
  if (alike.size() == 1 || (name.empty() && !alike.empty())) return alike.front();
  throw InvalidArgument("this is a case of " + (name.empty() ? "" : excerpt(name) + ", ") +
                        "an operator of your own, with the signature `" + text +
                        "`; bring that with --suite or --operator, or in Python as `operator`");
}

std::shared_ptr<const Operator> described_operator(Arrays arrays) {
  migrate(arrays);
  const std::string name = text_of(arrays, "operator");
  return hosted_operator(name.empty() ? "check" : name, "unknown", text_of(arrays, kSignature));
}

void add_hosted_entries(const Operator& op, const Case& c, Arrays& arrays) {
  for (const char* label : kLabels) rename(arrays, label, joined(kArgument, label));
  const Conduct& conduct = c.conduct;
  for (const auto& [name, text] : {std::pair(kSignature, op.signature->text),
                                   {"conduct.style", conduct.style},
                                   {"conduct.probe", conduct.probe},
                                   {"conduct.derivative", conduct.derivative}}) {
    if (!text.empty()) arrays[name] = text;
  }
  for (const auto& [name, layout] : conduct.layouts) arrays[joined(kLayout, name)] = layout;
  for (const auto& [name, other] : conduct.aliases) arrays[joined(kAlias, name)] = other;
}

Case assemble_hosted(const Operator& op, Arrays arrays, const Attributes& labels,
                     const std::string& outputs) {
  for (const char* label : kLabels) rename(arrays, joined(kArgument, label), label);
  const Signature& signature = *op.signature;
  Case c{.dtype = parse_dtype(labels.text("dtype")),
         .check_seed =
             static_cast<std::uint64_t>(labels.integer_if_present("check_seed").value_or(0))};
  if (is_integer(c.dtype))
    throw InvalidArgument("dtype", "a floating-point type", name_of(c.dtype));
  for (const auto& [name, array] : arrays) {
    const auto input = std::ranges::find(signature.inputs, argument_of(name), &Operand::name);
    const bool is_declared = input != signature.inputs.end() && !name.starts_with("conduct.");
    if (std::ranges::count(op.settings, name, &Setting::name) > 0) {
      c.attributes.set(name, attribute_of(name, array));
    } else if (is_declared || name.starts_with(kCotangent) || name.starts_with(kParameter)) {
      const Tensor tensor = numbers_of(name, array);
      // NumPy has no bfloat16, and the first format held cotangents in float64.
      const DType dtype = is_declared && input->dtype ? *input->dtype : c.dtype;
      c.inputs[name] =
          is_integer(tensor.dtype()) || is_integer(dtype) ? tensor : tensor.converted(dtype);
    }
  }
  for (const auto& [name, tensor] : c.inputs) require_within_limit(c, name, tensor.shape());
  c.conduct = conduct_of(arrays, c);
  Fields names;
  split_fields(outputs, ',', names);
  c.outputs = labels.contains("outputs") ? std::vector<std::string>(names.begin(), names.end())
                                         : op.outputs;
  op.complete(c);
  return c;
}

}  // namespace backcheck::harness
