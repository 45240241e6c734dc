#include <algorithm>

#include <fmt/format.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/working_sizes.hpp>

#include "working/storage.hpp"

namespace backcheck::harness {
namespace {

constexpr double kMostElements = 0x1p27;
constexpr double kMostTerms = 0x1p40;

template <class Known>
void require_names(const std::vector<Known>& known, const auto& given) {
  for (const Known& each : known) {
    if (!given.contains(each.name)) throw InvalidArgument("recipe." + each.name, "a value", "none");
  }
  for (const auto& [name, value] : given) {
    if (std::ranges::count(known, name, &Known::name) > 0) continue;
    throw InvalidArgument("recipe." + name + ": this operator's recipes have no such part");
  }
}

}  // namespace

const ValueSet& value_set(std::string_view name) {
  return *std::ranges::find(kValueSets, name, &ValueSet::name);
}

bool is_within_limits(const Cost& cost) {
  return cost.elements <= kMostElements && cost.terms <= kMostTerms;
}

bool suits_the_reference(const Cost& cost) {
  return cost.elements <= 0x1p20 && cost.terms <= 0x1p25;
}

Case check_recipe(const Operator& op, const Case& c) {
  if (!op.working || !c.recipe) throw InvalidArgument("it has no cases at working sizes");
  const WorkingSizes& working = *op.working;
  require_names(working.extents, c.recipe->sizes);
  require_names(working.choices, c.recipe->choices);
  for (const Setting& choice : working.choices) {
    const std::vector<std::string_view> names(choice.choices.begin(), choice.choices.end());
    detail::find_name("recipe." + choice.name, c.recipe->choices.at(choice.name), names);
  }
  if (std::ranges::count(op.dtypes({}), c.dtype) == 0) {
    throw InvalidArgument("dtype", "one that the operator takes", name_of(c.dtype));
  }
  Case least = c;
  for (const Extent& extent : working.extents) {
    const std::int64_t size = c.recipe->sizes.at(extent.name);
    if (size < extent.least || static_cast<double>(size) > kMostElements) {
      throw InvalidArgument("recipe." + extent.name, fmt::format("{} to 2^27", extent.least),
                            std::to_string(size));
    }
    least.recipe->sizes[extent.name] = extent.least;
  }
  // The operator's own rules judge the attributes and the outputs.
  least = written_out(op, least);
  requested_specs(op, least);
  if (!is_within_limits(working.cost(c))) {
    throw InvalidArgument("the recipe is past the limits of 2^27 elements a tensor and 2^40 terms");
  }
  return least;
}

Case written_out(const Operator& op, Case c) {
  if (!c.recipe) return c;
  const std::unique_ptr<Device> host = Device::open(DeviceKind::cpu, 0);
  DevicePool pool(*host);
  Case inputs_alone = c;
  inputs_alone.outputs.clear();
  const Made made = op.working->make(inputs_alone, pool);
  for (const auto& [name, numbers] : made.inputs) {
    Tensor& tensor = c.inputs[name] = Tensor(numbers.spec.dtype, numbers.spec.shape);
    store(pool, numbers, tensor.bytes().data());
  }
  for (const auto& [name, value] : made.attributes) c.attributes.set(name, value);
  c.recipe.reset();
  op.complete(c);
  return c;
}

std::vector<std::string> classes_of_recipe(const Operator& op, const Case& c) {
  std::vector<std::string> classes{kWorkingSizesClass};
  const ByName<std::string>& choices = c.recipe.value().choices;
  classes.emplace_back(choices.at("values") == "like terms" ? "values: like terms"
                                                            : "values: small integers");
  for (const Setting& setting : op.settings) {
    if (setting.domain != Domain::names) continue;
    const bool is_choice = choices.contains(setting.name);
    classes.push_back(setting.name + "=" +
                      (is_choice ? choices.at(setting.name) : c.attributes.text(setting.name)));
  }
  return classes;
}

}  // namespace backcheck::harness
