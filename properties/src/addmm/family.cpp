#include "addmm/family.hpp"

#include <backcheck/reference/addmm.hpp>

#include "addmm/recipes.hpp"

namespace backcheck::properties::addmm {
namespace {

void complete(Pass pass, Case& c) {
  for (const char* scalar : {"alpha", "beta"}) {
    c.attributes.set(scalar, c.attributes.real_or(scalar, 1));
  }
  const Call call = Call::reading(c);
  out_shape(product_of(call));
  if (pass == Pass::backward) check(backward_args(call));
}

ByName<std::int64_t> sizes(const Case& c) {
  const Shape out = out_shape(product_of(Call::reading(c)));
  return {{"batch", Shape(std::span(out.begin(), out.end() - 2)).elements()},
          {"rows", out.end()[-2]},
          {"inner", c.input("x").shape().end()[-1]},
          {"cols", out.end()[-1]}};
}

std::vector<Axis> axes(const Case& c) {
  const Shape out = out_shape(product_of(Call::reading(c)));
  std::vector<Axis> all;
  for (int back = out.rank(); back > 2; --back) {
    all.push_back(axis_from_back(c, out.end()[-back],
                                 {{"input", back}, {"x", back}, {"y", back}, {"out_grad", back}}));
  }
  all.push_back(axis_from_back(c, out.end()[-2], {{"input", 2}, {"x", 2}, {"out_grad", 2}}));
  all.push_back(axis_from_back(c, out.end()[-1], {{"input", 1}, {"y", 1}, {"out_grad", 1}}));
  all.push_back(axis_from_back(c, c.input("x").shape().end()[-1], {{"x", 1}, {"y", 2}}));
  return all;
}

/// A scalar of 0 switches NaN off, and with no inner axis the input's term is still owed.
std::vector<Case> pinned_cases(Pass pass, const std::vector<std::string>& outputs) {
  std::vector<Case> cases;
  const auto add = [&](double alpha, double beta, Wide input, Wide x, std::int64_t inner) {
    constexpr DType kType = DType::bfloat16;
    Case& c = cases.emplace_back(Case{kType, {}, {{"alpha", alpha}, {"beta", beta}}, outputs});
    c.inputs["input"] = Tensor(kType, {}, {input});
    c.inputs["x"] = Tensor(kType, {2, inner}, std::vector<Wide>(2 * inner, x));
    c.inputs["y"] = Tensor(kType, {inner, 1}, std::vector<Wide>(inner, 3));
    if (pass == Pass::backward) c.inputs["out_grad"] = Tensor(kType, {2, 1}, {5, 7});
  };
  add(2.93, 0, NAN, 1, 3);
  add(0, 2.93, 1, NAN, 3);
  add(1, 0.2, 5, 1, 0);
  return cases;
}

Operator describe(Pass pass) {
  Operator op;
  op.inputs = {{"x", InputKind::value}, {"y", InputKind::value}, {"input", InputKind::value}};
  if (pass == Pass::forward) {
    op.name = kForward;
    op.summary = "affine product: beta * input + alpha * (x y)";
    op.outputs = {"out"};
  } else {
    op.name = kBackward;
    op.summary = "its gradients by input, x and y";
    op.inputs.push_back({"out_grad", InputKind::value});
    op.outputs = {"input_grad", "x_grad", "y_grad"};
  }
  op.settings = {{"alpha", Domain::real}, {"beta", Domain::real}, Setting::size("batch"),
                 Setting::size("rows"),   Setting::size("inner"), Setting::size("cols")};
  name_classes(op, all_classes());
  op.dtypes = float_types;
  op.generate = std::bind_front(generate, pass);
  op.pinned = pinned_cases(pass, op.outputs);
  op.complete = std::bind_front(complete, pass);
  op.output_specs = std::bind_front(output_specs, pass);
  op.expect = std::bind_front(expect, pass);
  op.sizes = sizes;
  add_working_sizes(op, working_sizes(pass), classify);
  op.axes = axes;
  op.laws = laws(pass);
  return op;
}

/// The float64 forward must apply the same scalars as the case's own type does.
void round_scalars(const Case& c, Correspondence& lined_up) {
  for (const char* scalar : {"alpha", "beta"}) {
    lined_up.point.attributes.set(scalar,
                                  reference::as_applied(c.attributes.real_or(scalar, 1), c.dtype));
  }
}

void add(Registry& registry, Pass pass, const std::shared_ptr<const Operator>& op) {
  registry.add(op);
  add_cpu(registry, *op, std::bind_front(run_cpu, pass));
  add_blas_kernels(registry, *op, bind_cuda, "cuBLAS's products, and a broadcast or a reduction");
}

}  // namespace

AffineProduct product_of(const Call& call) {
  return {call.input("input"), call.input("x"), call.input("y"),
          call.attributes.real_or("alpha", 1), call.attributes.real_or("beta", 1)};
}

AddmmArgs forward_args(const Call& call) { return {product_of(call), call.outputs.at("out")}; }

AddmmGradArgs backward_args(const Call& call) {
  return {product_of(call), call.input("out_grad"), call.output("input_grad"),
          call.output("x_grad"), call.output("y_grad")};
}

ByName<TensorSpec> output_specs(Pass pass, const Case& c) {
  if (pass == Pass::forward) return {{"out", {c.dtype, out_shape(product_of(Call::reading(c)))}}};
  return {{"input_grad", c.input("input").spec()},
          {"x_grad", c.input("x").spec()},
          {"y_grad", c.input("y").spec()}};
}

void register_family(Registry& registry) {
  const auto forward = std::make_shared<const Operator>(describe(Pass::forward));
  Operator backward = describe(Pass::backward);
  backward.derivative = {.forward = forward,
                         .output = "out",
                         .cotangent = "out_grad",
                         .gradients = {{"input", "input_grad"}, {"x", "x_grad"}, {"y", "y_grad"}},
                         .line_up = round_scalars};
  add(registry, Pass::forward, forward);
  add(registry, Pass::backward, std::make_shared<const Operator>(std::move(backward)));
}

}  // namespace backcheck::properties::addmm
