// From a forward and a signature to what the harness needs of an operator.
#include "description.hpp"

#include <algorithm>
#include <cmath>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/common_laws.hpp>
#include <backcheck/harness/generators.hpp>

#include "evaluation.hpp"

namespace backcheck::detail {
namespace {

using namespace harness;

/// One case in so many has two large sizes, if its forward then takes no more steps than these.
constexpr std::uint64_t kPairPeriod = 47;
constexpr double kMostSteps = 4e6;

std::string gradient_of(const std::string& name) { return name + "_grad"; }

std::vector<std::pair<std::string, bool>> classes_of(const std::string& symbol, std::int64_t size) {
  return {{symbol + " is 1", size == 1},
          {symbol + " is odd", size % 2 == 1},
          {symbol + " over 32", size > 32},
          {symbol + " over 1,024", size > 1024}};
}

class Description {
 public:
  Description(NewOperator op, Where where)
      : op_(std::move(op)), signature_(Signature::parse(op_.signature)), where_(std::move(where)) {
    if (!op_.forward) throw InvalidArgument("forward", "a function", "none");
    Draw draw(0, op_.name);
    const Case trial =
        with_sizes(draw, DType::float64, draw_sizes(draw, where_, 2), ValueClass::normal);
    is_linear_ = record(trial).is_linear();
  }

  bool is_linear() const { return is_linear_; }
  Operator describe(const std::shared_ptr<const Description>& self, bool is_gradient) const;
  std::vector<std::int64_t> branches(const Case& c) const {
    if (is_linear_) return {};
    const Recording recording = record(c);
    return Evaluation(recording, Arithmetic::contract(c.dtype)).branches();
  }

 private:
  /// Settings are read in any letter case.
  bool is_fixed(const std::string& symbol) const {
    return where_.clauses().contains(lower_case(symbol));
  }
  std::string cotangent() const { return gradient_of(signature_.output.name); }

  Recording record(const Case& c) const {
    return {signature_, op_.forward, c, signature_.sizes_of(c)};
  }

  /// The sizes share `work`, since a forward may well loop over all of them at once.
  Sizes draw_sizes(Draw& draw, const Where& where, std::int64_t work) const {
    Sizes sizes;
    auto left = std::ssize(signature_.symbols);
    for (const std::int64_t i : draw.permutation(left)) {
      const std::string& symbol = signature_.symbols[i];
      const bool takes_most = --left == 0 || draw.percent(25);
      const std::int64_t most = takes_most ? work : std::min<std::int64_t>(work, 9);
      const std::int64_t drawn = draw.percent(50) ? draw_width(draw, most) : draw_size(draw, most);
      sizes[symbol] =
          where.draw_count(draw, lower_case(symbol)).value_or(std::max<std::int64_t>(drawn, 1));
      work = std::max<std::int64_t>(work / std::max<std::int64_t>(sizes[symbol], 1), 2);
    }
    return sizes;
  }

  /// The turn's pair of sizes past two tiles, and the others small. Nothing if the forward would
  /// take too many steps, going by how they grow at small sizes.
  std::optional<Sizes> draw_large_pair(Draw& draw, const Where& where, std::uint64_t turn) const {
    const std::vector<std::string>& symbols = signature_.symbols;
    std::vector<std::array<std::string, 2>> pairs;
    for (std::size_t i = 0; i < symbols.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (!is_fixed(symbols[i]) && !is_fixed(symbols[j]))
          pairs.push_back({symbols[i], symbols[j]});
      }
    }
    if (pairs.empty()) return std::nullopt;
    Sizes sizes = draw_sizes(draw, where, 2);
    const auto& [first, second] = pairs[turn % pairs.size()];
    const auto steps_at = [&, a = first, b = second](std::int64_t size) {
      sizes[a] = sizes[b] = size;
      const Case c = with_sizes(draw, DType::float64, sizes, ValueClass::normal);
      return static_cast<double>(record(c).steps().size());
    };
    const double steps = steps_at(16);
    // Four more doublings reach 256.
    if (steps * std::pow(steps / steps_at(8), 4) > kMostSteps) return std::nullopt;
    sizes[first] = draw.between(257, 272);
    sizes[second] = draw.between(257, 272);
    return sizes;
  }

  Case with_sizes(Draw& draw, DType dtype, const Sizes& sizes, ValueClass values) const {
    Case c{dtype};
    const std::string leader = draw.one_of(signature_.inputs).name;
    for (const Parameter& input : signature_.inputs) {
      Tensor& tensor = c.inputs[input.name] =
          draw_values(draw, {input.is_index() ? DType::int64 : dtype, input.shape(sizes)}, values,
                      {input.name == leader});
      const auto [low, high] = input.range.value_or(std::pair(0.0, 0.0));
      for (std::int64_t i = 0; i < tensor.size(); ++i) {
        if (input.is_index()) {
          tensor.set(i, draw.below(std::max<std::int64_t>(sizes.at(input.indexes), 1)));
        } else if (input.range && !(low <= tensor.get(i) && tensor.get(i) <= high)) {
          tensor.set(i, std::lerp(low, high, draw.uniform()));
        }
      }
    }
    return c;
  }

  Generated generate(Draw& draw, const Request& request, const std::vector<std::string>& outputs,
                     bool is_gradient) const {
    std::optional<Sizes> pair;
    if ((draw.index() + 1) % kPairPeriod == 0) {
      // Four types take turns.
      pair = draw_large_pair(draw, request.where, draw.index() / kPairPeriod / 4);
    }
    const Sizes sizes =
        pair ? *pair
             : draw_sizes(draw, request.where,
                          draw.weighted<std::int64_t>({{55, 40}, {37, 400}, {8, 4200}}));
    ValueClass values = draw_value_class(draw, request.dtype);
    // Through a function that is not linear, these would only leave elements unjudged.
    if (!is_linear_ && values >= ValueClass::subnormal) values = ValueClass::normal;
    Generated generated{with_sizes(draw, request.dtype, sizes, values)};
    if (is_gradient) {
      generated.c.inputs[cotangent()] =
          draw_values(draw, {request.dtype, signature_.output.shape(sizes)}, values);
    }
    generated.c.outputs = draw.percent(70) ? outputs : std::vector{draw.one_of(outputs)};
    for (const auto& [symbol, size] : sizes) {
      for (const auto& [name, is_reached] : classes_of(symbol, size)) {
        if (is_reached) generated.classes.push_back(name);
      }
    }
    return generated;
  }

  void complete(const Case& c, bool is_gradient) const {
    const Sizes sizes = signature_.sizes_of(c);
    signature_.require_contents(c, sizes);
    for (const auto& [symbol, size] : sizes) {
      if (size == 0 && !is_fixed(symbol)) throw InvalidArgument(symbol, "at least 1", "0");
    }
    const TensorSpec wanted{c.dtype, signature_.output.shape(sizes)};
    if (is_gradient && c.input(cotangent()).spec() != wanted) {
      throw InvalidArgument(cotangent(), "the output's type and shape",
                            to_string(c.input(cotangent()).shape()));
    }
  }

  ByName<TensorSpec> output_specs(const Case& c, bool is_gradient) const {
    const Parameter& output = signature_.output;
    if (!is_gradient) return {{output.name, {c.dtype, output.shape(signature_.sizes_of(c))}}};
    ByName<TensorSpec> specs;
    for (const Parameter& input : signature_.inputs) {
      if (!input.is_index()) specs[gradient_of(input.name)] = c.input(input.name).spec();
    }
    return specs;
  }

  Expected expect(const Case& c, const Arithmetic& arithmetic, bool is_gradient) const {
    const Recording recording = record(c);
    Evaluation evaluation(recording, arithmetic);
    const ByName<TensorSpec> specs = output_specs(c, is_gradient);
    if (!is_gradient) return {{specs.begin()->first, {specs.begin()->second, evaluation.output()}}};
    evaluation.back_propagate(c.input(cotangent()));
    Expected expected;
    for (const Parameter& input : signature_.inputs) {
      const std::string name = gradient_of(input.name);
      if (!c.asks_for(name)) continue;
      expected[name] = {specs.at(name),
                        evaluation.gradient(input.name, c.input(input.name).size())};
    }
    return expected;
  }

  std::vector<Axis> axes(const Case& c, bool is_gradient) const {
    std::vector<Parameter> tensors = signature_.inputs;
    if (is_gradient) tensors.push_back({cotangent(), signature_.output.axes});
    std::vector<Axis> all;
    for (const auto& [symbol, size] : signature_.sizes_of(c)) {
      if (is_fixed(symbol)) continue;
      Axis& axis = all.emplace_back(Axis{size, {}});
      for (const Parameter& tensor : tensors) {
        if (tensor.indexes == symbol) axis.indexed_by.push_back(tensor.name);
        for (int a = 0; a < std::ssize(tensor.axes); ++a) {
          if (tensor.axes[a] == symbol) axis.dimensions.emplace_back(tensor.name, a);
        }
      }
    }
    return all;
  }

  NewOperator op_;
  Signature signature_;
  Where where_;
  bool is_linear_ = true;
};

Operator Description::describe(const std::shared_ptr<const Description>& self,
                               bool is_gradient) const {
  Operator op{.name = is_gradient ? gradient_of(op_.name) : op_.name, .summary = op_.signature};
  for (const Parameter& input : signature_.inputs) {
    op.inputs.push_back({input.name, input.is_index() ? InputKind::index : InputKind::value});
    if (is_gradient && !input.is_index()) op.outputs.push_back(gradient_of(input.name));
  }
  if (is_gradient) {
    op.inputs.push_back({cotangent(), InputKind::value});
    op.laws = {linearity_law(cotangent()), subset_law()};
  } else {
    op.outputs = {signature_.output.name};
  }
  for (const std::string& symbol : signature_.symbols) {
    op.settings.push_back(Setting::size(lower_case(symbol)));
    for (const auto& [name, is_reached] : classes_of(symbol, 0)) op.classes.push_back(name);
  }
  op.dtypes = [](const Where&) {
    return std::vector{DType::float32, DType::float16, DType::bfloat16, DType::float64};
  };
  op.generate = [=, outputs = op.outputs](Draw& draw, const Request& request) {
    return self->generate(draw, request, outputs, is_gradient);
  };
  op.complete = [=](Case& c) { self->complete(c, is_gradient); };
  op.output_specs = [=](const Case& c) { return self->output_specs(c, is_gradient); };
  op.expect = [=](const Case& c, const Arithmetic& a) { return self->expect(c, a, is_gradient); };
  op.sizes = [=](const Case& c) { return self->signature_.sizes_of(c); };
  op.axes = [=](const Case& c) { return self->axes(c, is_gradient); };
  return op;
}

}  // namespace

bool add_new_operator(Registry& registry, const NewOperator& op, const Where& where) {
  const auto description = std::make_shared<const Description>(op, where);
  const auto forward = std::make_shared<const Operator>(description->describe(description, false));
  Operator backward = description->describe(description, true);
  Derivative derivative{.forward = forward,
                        .output = forward->outputs.front(),
                        .cotangent = gradient_of(forward->outputs.front()),
                        .branches = [=](const Case& c) { return description->branches(c); }};
  for (const InputSpec& input : forward->inputs) {
    if (input.kind == InputKind::value)
      derivative.gradients.emplace_back(input.name, gradient_of(input.name));
  }
  backward.derivative = std::move(derivative);
  registry.add(forward);
  registry.add(std::make_shared<const Operator>(std::move(backward)));
  return !description->is_linear();
}

}  // namespace backcheck::detail
