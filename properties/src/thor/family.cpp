#include "thor/family.hpp"

#include <backcheck/harness/common_laws.hpp>

#include "thor/recipes.hpp"

namespace backcheck::properties::thor {
namespace {

void complete(Pass pass, Case& c) {
  const Call call = Call::reading(c);
  const ThorFactors factors = factors_of(call);
  pass == Pass::forward ? check(factors) : check(backward_args(call));
  c.attributes.set("split_dim", factors.split_dim);
}

ByName<std::int64_t> sizes(const Case& c) {
  const ThorFactors f = factors_of(Call::reading(c));
  return {{"split_dim", f.split_dim}, {"rows", f.gradient.shape[0]}, {"cols", f.gradient.shape[1]}};
}

Operator describe(Pass pass) {
  Operator op;
  op.inputs = {{"gradient", InputKind::value},
               {"matrix_a", InputKind::value},
               {"matrix_g", InputKind::value}};
  if (pass == Pass::forward) {
    op.name = kForward;
    op.summary = "second-order preconditioning: matrix_a gradient matrix_g, block by block";
    op.outputs = {"out"};
    op.laws = {block_law(), linearity_law("gradient")};
  } else {
    op.name = kBackward;
    op.summary = "its gradients by all three";
    op.inputs.push_back({"out_grad", InputKind::value});
    op.outputs = {"gradient_grad", "matrix_a_grad", "matrix_g_grad"};
    op.laws = {block_law(), subset_law(), linearity_law("out_grad")};
  }
  op.settings = {{"split_dim"}, Setting::size("rows"), Setting::size("cols")};
  name_classes(op, all_classes());
  op.dtypes = float_types;
  op.generate = std::bind_front(generate, pass);
  op.complete = std::bind_front(complete, pass);
  op.output_specs = std::bind_front(output_specs, pass);
  op.expect = std::bind_front(expect, pass);
  op.sizes = sizes;
  add_working_sizes(op, working_sizes(pass), classify);
  op.axes = axes;
  return op;
}

void add(Registry& registry, Pass pass, const std::shared_ptr<const Operator>& op) {
  registry.add(op);
  add_cpu(registry, *op, std::bind_front(run_cpu, pass));
  add_blas_kernels(registry, *op, bind_cuda, "the staged pipeline");
}

}  // namespace

ThorFactors factors_of(const Call& call) {
  ThorFactors factors{call.input("matrix_a"), call.input("gradient"), call.input("matrix_g")};
  factors.split_dim = call.attributes.integer_if_present("split_dim").value_or(factors.split_dim);
  return factors;
}

ThorArgs forward_args(const Call& call) { return {factors_of(call), call.outputs.at("out")}; }

ThorGradArgs backward_args(const Call& call) {
  return {factors_of(call), call.input("out_grad"), call.output("matrix_a_grad"),
          call.output("gradient_grad"), call.output("matrix_g_grad")};
}

ByName<TensorSpec> output_specs(Pass pass, const Case& c) {
  if (pass == Pass::forward) return {{"out", c.input("gradient").spec()}};
  return {{"gradient_grad", c.input("gradient").spec()},
          {"matrix_a_grad", c.input("matrix_a").spec()},
          {"matrix_g_grad", c.input("matrix_g").spec()}};
}

void register_family(Registry& registry) {
  const auto forward = std::make_shared<const Operator>(describe(Pass::forward));
  Operator backward = describe(Pass::backward);
  backward.derivative = {forward,
                         "out",
                         "out_grad",
                         {{"gradient", "gradient_grad"},
                          {"matrix_a", "matrix_a_grad"},
                          {"matrix_g", "matrix_g_grad"}}};
  add(registry, Pass::forward, forward);
  add(registry, Pass::backward, std::make_shared<const Operator>(std::move(backward)));
}

}  // namespace backcheck::properties::thor
