// From a forward and a signature to what the harness needs of an operator.
#include "description.hpp"

#include <algorithm>
#include <cmath>

#include <backcheck/harness/common_laws.hpp>
#include <backcheck/harness/generators.hpp>
#include <backcheck/harness/signature_cases.hpp>

#include "evaluation.hpp"

namespace backcheck::detail {
namespace {

using namespace harness;

/// One case in so many has two large sizes, if its forward then takes no more steps than these.
constexpr std::uint64_t kPairPeriod = 47;
constexpr double kMostSteps = 4e6;

/// Refuses what the grammar has for Python alone.
Signature parse_for_cpp(const std::string& text) {
  Signature signature = Signature::parse(text);
  const auto refuse = [&](bool is_refused, const char* problem) {
    if (is_refused) throw SignatureError(signature.text, problem);
  };
  refuse(signature.outputs.empty(), "expected '->' and the outputs, such as `-> y: [N]`");
  refuse(std::ranges::none_of(signature.inputs, &Operand::is_float),
         "expected an input that holds values, and not only indices");
  for (const Operand& input : signature.inputs) {
    refuse(input.is("optional") || input.is("int8") || (input.dtype && input.is_float()),
           "in C++ each input is present, and its values have the case's type");
  }
  for (const Operand& output : signature.outputs) {
    refuse(output.name.empty() || signature.is_argument(output.name),
           "give each output a name of its own");
    refuse(output.dtype || output.is_sparse(),
           "in C++ an output is dense, and has the case's type");
  }
  signature.may_be_empty.clear();
  std::ranges::stable_partition(signature.inputs, &Operand::is_float);
  return signature;
}

/// That of the gradient, whose inputs include the cotangents.
Signature with_cotangents(Signature signature) {
  for (const Operand& output : signature.outputs) {
    if (output.has_gradient())
      signature.inputs.push_back({output.gradient(), output.axes, {}, {"nograd"}});
  }
  return signature;
}

class Description {
 public:
  Description(NewOperator op, const Where& where)
      : op_(std::move(op)),
        forward_(parse_for_cpp(op_.signature).narrowed(where)),
        backward_(with_cotangents(forward_)) {
    if (!op_.forward) throw InvalidArgument("forward", "a function", "none");
    // An attribute may choose another formula.
    for (std::int64_t turn = 0; turn < 8 && is_linear_; ++turn) {
      Draw draw(turn, op_.name);
      is_linear_ = record(with_scalars(forward_, draw, DType::float64, near({}, 2, draw, turn),
                                       ValueClass::normal))
                       .is_linear();
    }
  }

  bool is_linear() const { return is_linear_; }
  const Signature& signature() const { return forward_; }
  Operator describe(const std::shared_ptr<const Description>& self, bool is_gradient) const;
  std::vector<std::int64_t> branches(const Case& c) const {
    if (is_linear_) return {};
    const Recording recording = record(c);
    return Evaluation(recording, Arithmetic::contract(c.dtype))
        .branches(forward_.outputs.front().name);
  }

 private:
  Recording record(const Case& c) const { return {forward_, op_.forward, c}; }

  /// With the sizes that `aims` does not name near `others`.
  Scalars near(Scalars aims, std::int64_t others, Draw& draw, std::int64_t turn) const {
    for (const std::string& name : forward_.sizes) aims.try_emplace(name, others);
    auto scalars = scalars_near(forward_, aims, {}, draw, turn);
    if (!scalars) scalars = draw_scalars(forward_, draw, {});
    if (!scalars) throw no_sizes_error(forward_);
    return *scalars;
  }

  /// The sizes share `work`, since a forward may well loop over all of them at once.
  Scalars draw_small(Draw& draw, std::int64_t work) const {
    const auto product = [&](const Scalars& scalars) {
      double all = 1;
      for (const std::string& name : forward_.sizes) {
        if (!forward_.fixed.contains(name))
          all *= static_cast<double>(std::get<std::int64_t>(scalars.at(name)));
      }
      return all;
    };
    std::optional<Scalars> least;
    for (int attempt = 0;
         attempt < 12 && !(least && product(*least) <= 2.0 * static_cast<double>(work));
         ++attempt) {
      const auto scalars = draw_scalars(forward_, draw, {.ceiling = work});
      if (scalars && (!least || product(*scalars) < product(*least))) least = scalars;
    }
    return least && product(*least) <= 2.0 * static_cast<double>(work)
               ? *least
               : near({}, 1 + draw.below(2), draw, draw.below(8));
  }

  /// The turn's pair of sizes past two tiles, and the others small. Nothing if the forward would
  /// take too many steps, going by how they grow at small sizes.
  std::optional<Scalars> draw_large_pair(Draw& draw, std::int64_t turn) const {
    std::vector<std::string> free = forward_.sizes;
    std::erase_if(free, [&](const auto& name) {
      return forward_.fixed.contains(name) || forward_.is_argument(name);
    });
    std::vector<std::array<std::string, 2>> pairs;
    for (std::size_t i = 0; i < free.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) pairs.push_back({free[i], free[j]});
    }
    if (pairs.empty()) return std::nullopt;
    const auto& pair = pairs[turn % pairs.size()];
    const std::int64_t others = 1 + draw.below(2);
    const auto at = [&](std::int64_t first, std::int64_t second) {
      return near({{pair[0], first}, {pair[1], second}}, others, draw, turn);
    };
    const auto steps_at = [&](std::int64_t size) {
      return static_cast<double>(
          record(with_scalars(forward_, draw, DType::float64, at(size, size), ValueClass::normal))
              .steps()
              .size());
    };
    const double steps = steps_at(16);
    // Four more doublings reach 256.
    if (steps * std::pow(steps / steps_at(8), 4) > kMostSteps) return std::nullopt;
    const std::int64_t first = draw.between(257, 272);
    return at(first, draw.between(257, 272));
  }

  /// In the classes of values that the derived bound can judge exactly, or closely.
  Case with_scalars(const Signature& signature, Draw& draw, DType dtype, const Scalars& scalars,
                    ValueClass values) const {
    Case c{dtype};
    set_scalars(c, scalars);
    const std::string leader = draw.pick(forward_.inputs).name;
    for (const Operand& input : signature.inputs) {
      const auto floats = [&](const Shape& shape) {
        return values_of(draw_values(draw, {dtype, shape}, values, {input.name == leader}));
      };
      draw_input(input, scalars, kStyles[0], floats, draw, c);
    }
    return c;
  }

  Generated generate(const Signature& signature, Draw& draw, DType dtype,
                     const std::vector<std::string>& outputs) const {
    std::optional<Scalars> scalars;
    // Four types take turns.
    if ((draw.index() + 1) % kPairPeriod == 0)
      scalars = draw_large_pair(draw, static_cast<std::int64_t>(draw.index() / kPairPeriod / 4));
    if (!scalars)
      scalars = draw_small(draw, draw.weighted<std::int64_t>({{55, 40}, {37, 400}, {8, 4200}}));
    ValueClass values = draw_value_class(draw, dtype);
    // Through a function that is not linear, these would only leave elements unjudged.
    if (!is_linear_ && values >= ValueClass::subnormal) values = ValueClass::normal;
    Case c = with_scalars(signature, draw, dtype, *scalars, values);
    c.outputs = draw.percent(70) ? outputs : std::vector{draw.one_of(outputs)};
    return {c, classes_of(signature, c)};
  }

  static void complete(const Signature& signature, Case& c) {
    signature.require_form(c);
    signature.require_contents(c);
    set_scalars(c, signature.scalars_of(c));
  }

  ByName<TensorSpec> output_specs(const Case& c, bool is_gradient) const {
    ByName<TensorSpec> specs;
    for (const Operand& operand : is_gradient ? forward_.inputs : forward_.outputs) {
      if (!is_gradient) specs[operand.name] = {c.dtype, operand.shape(forward_.scalars_of(c))};
      if (is_gradient && operand.has_gradient())
        specs[operand.gradient()] = c.input(operand.key()).spec();
    }
    return specs;
  }

  Expected expect(const Case& c, const Arithmetic& arithmetic, bool is_gradient) const {
    const Recording recording = record(c);
    Evaluation evaluation(recording, arithmetic);
    const ByName<TensorSpec> specs = output_specs(c, is_gradient);
    Expected expected;
    Tensors cotangents;
    for (const Operand& output : forward_.outputs) {
      if (is_gradient && output.has_gradient())
        cotangents[output.name] = c.input(output.gradient());
      if (!is_gradient && c.asks_for(output.name))
        expected[output.name] = {specs.at(output.name), evaluation.output(output.name)};
    }
    if (!is_gradient) return expected;
    evaluation.back_propagate(cotangents);
    for (const Operand& input : forward_.inputs) {
      if (!c.asks_for(input.gradient())) continue;
      expected[input.gradient()] = {specs.at(input.gradient()),
                                    evaluation.gradient(input.key(), c.input(input.key()).size())};
    }
    return expected;
  }

  /// The indices that may point anywhere below a size, so that a probe can move them.
  std::vector<Axis> index_axes(const Case& c) const {
    std::vector<Axis> axes;
    for (const Operand& input : forward_.inputs) {
      if (input.is_float() || !input.interval || !input.words.empty() || input.special) continue;
      const auto [low, high] = input.interval->integers(forward_.scalars_of(c));
      if (low == 0) axes.push_back({high + 1, {}, {input.name}});
    }
    return axes;
  }

  NewOperator op_;
  Signature forward_;
  Signature backward_;
  bool is_linear_ = true;
};

Operator Description::describe(const std::shared_ptr<const Description>& self,
                               bool is_gradient) const {
  const Signature& signature = is_gradient ? backward_ : forward_;
  Operator op{.name = op_.name + (is_gradient ? "_grad" : "")};
  describe_by(signature, op);
  for (const Operand& operand : is_gradient ? forward_.inputs : forward_.outputs) {
    if (!is_gradient || operand.has_gradient())
      op.outputs.push_back(is_gradient ? operand.gradient() : operand.name);
  }
  op.generate = [=, &signature, outputs = op.outputs](Draw& draw, const Request& request) {
    return self->generate(signature, draw, request.dtype, outputs);
  };
  op.complete = [self, &signature](Case& c) { complete(signature, c); };
  op.output_specs = [=](const Case& c) { return self->output_specs(c, is_gradient); };
  op.expect = [=](const Case& c, const Arithmetic& a) { return self->expect(c, a, is_gradient); };
  op.axes = [=](const Case& c) { return self->index_axes(c); };
  return op;
}

}  // namespace

bool add_new_operator(Registry& registry, const NewOperator& op, const Where& where) {
  const auto description = std::make_shared<const Description>(op, where);
  const Signature& signature = description->signature();
  const auto forward = std::make_shared<const Operator>(description->describe(description, false));
  registry.add(forward);
  Operator backward = description->describe(description, true);
  backward.laws = {subset_law()};
  // These two take one cotangent.
  if (const Operand& output = signature.outputs.front();
      signature.outputs.size() == 1 && output.has_gradient()) {
    backward.laws.insert(backward.laws.begin(), linearity_law(output.gradient()));
    Derivative& derivative = backward.derivative.emplace(
        Derivative{.forward = forward,
                   .output = output.name,
                   .cotangent = output.gradient(),
                   .branches = [=](const Case& c) { return description->branches(c); }});
    for (const Operand& input : signature.inputs) {
      if (input.has_gradient()) derivative.gradients.emplace_back(input.key(), input.gradient());
    }
  }
  if (!backward.outputs.empty())
    registry.add(std::make_shared<const Operator>(std::move(backward)));
  return !description->is_linear();
}

}  // namespace backcheck::detail
