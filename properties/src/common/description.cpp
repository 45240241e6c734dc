#include "common/description.hpp"

#include <algorithm>

#include <backcheck/harness/working_sizes.hpp>

namespace backcheck::properties {
namespace {

std::string class_name(std::string_view values) { return "values: " + std::string(values); }

}  // namespace

std::vector<DType> float_types(const Where& /*where*/) {
  return {DType::float32, DType::float16, DType::bfloat16, DType::float64};
}

void name_classes(Operator& op, const Classes& classes) {
  for (const auto& [name, reached] : classes) op.classes.emplace_back(name);
  for (const auto name : kValueClassNames) op.classes.push_back(class_name(name));
  for (const Setting& setting : op.settings) {
    for (const auto& choice : setting.choices) op.classes.push_back(setting.name + "=" + choice);
  }
}

void add_reached(Generated& generated, const Classes& classes) {
  for (const auto& [name, reached] : classes) {
    if (reached) generated.classes.emplace_back(name);
  }
}

void add_reached(Generated& generated, ValueClass values) {
  generated.classes.push_back(class_name(kValueClassNames.at(static_cast<int>(values))));
}

std::string draw_choice(Draw& draw, const Setting& setting, const Where& where,
                        Generated& generated) {
  std::string choice = draw.one_of(where.filter(setting.name, setting.choices));
  generated.classes.push_back(setting.name + "=" + choice);
  if (setting.is_attribute) generated.c.attributes.set(setting.name, choice);
  return choice;
}

void draw_operands(Draw& draw, const std::vector<std::pair<std::string, Shape>>& operands,
                   ValueClass values, Generated& generated) {
  Case& c = generated.c;
  const std::string leader = draw.one_of(operands).first;
  for (const auto& [name, shape] : operands) {
    c.inputs[name] = draw_values(draw, {c.dtype, shape}, values, {name == leader});
  }
  add_reached(generated, values);
}

std::vector<std::string> draw_outputs(Draw& draw, const std::vector<std::string>& outputs) {
  if (draw.percent(55)) return outputs;
  const std::int64_t subset = draw.between(1, (1 << outputs.size()) - 1);
  std::vector<std::string> chosen;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if ((subset >> i & 1) != 0) chosen.push_back(outputs[i]);
  }
  return chosen;
}

std::int64_t draw_rows(Draw& draw, const Where& where, std::string_view name, std::int64_t most) {
  const auto fixed = where.draw_count(draw, name);
  return fixed ? *fixed : draw_size(draw, most);
}

std::int64_t draw_cols(Draw& draw, const Where& where, std::string_view name, std::int64_t most) {
  const auto fixed = where.draw_count(draw, name);
  if (fixed) return *fixed;
  return draw.percent(2) ? 0 : draw_width(draw, most);
}

std::int64_t most_width_on(Draw& draw, const Pattern& pattern) {
  const std::int64_t elements = draw.percent(25) ? 8'000'000 : 2'000'000;
  const std::int64_t rows =
      std::max({pattern.entries(), pattern.rows, pattern.cols, std::int64_t{1}});
  return std::clamp<std::int64_t>(elements / rows, 8, 264);
}

Axis axis_from_back(const Case& c, std::int64_t size,
                    const std::vector<std::pair<std::string, int>>& backs) {
  Axis axis{size, {}};
  for (const auto& [name, back] : backs) {
    const auto found = c.inputs.find(name);
    if (found == c.inputs.end()) continue;
    const Shape& shape = found->second.shape();
    const int dimension = shape.rank() - back;
    if (dimension >= 0 && shape[dimension] == size) axis.dimensions.emplace_back(name, dimension);
  }
  return axis;
}

void add_cpu(Registry& registry, const Operator& op, const std::function<void(const Call&)>& run) {
  registry.add({.op = op.name,
                .name = "cpu",
                .summary = "Eigen in the working precision",
                .deterministic = true,
                .prepare = [run](const Call& call) { return std::bind_front(run, call); }});
}

void add_cuda(Registry& registry, const Operator& op, void (*bind)(Implementation&),
              Implementation implementation) {
  implementation.op = op.name;
  implementation.device = DeviceKind::cuda;
  if (implementation.role == Role::shipped) {
    implementation.pinned_recipes = op.working->for_tuned_kernels;
  }
  bind(implementation);
  registry.add(std::move(implementation));
}

void add_blas_kernels(Registry& registry, const Operator& op, void (*bind)(Implementation&),
                      const std::string& baseline) {
  add_cuda(registry, op, bind,
           {.name = kCuda,
            .summary = "tuned",
            .deterministic = true,
            .arithmetic = Arithmetic::with_tensor_cores});
  add_cuda(registry, op, bind,
           {.name = "cublas",
            .summary = "baseline: " + baseline,
            .role = Role::library,
            .arithmetic = Arithmetic::with_tensor_cores});
}

Arithmetic flushing_arithmetic(DType dtype) {
  Arithmetic arithmetic = Arithmetic::contract(dtype);
  arithmetic.flushes_subnormals = arithmetic.accumulator == DType::float32;
  return arithmetic;
}

}  // namespace backcheck::properties
