#include "cvm/family.hpp"

#include <algorithm>

#include <backcheck/harness/sparse_argument.hpp>

#include "cvm/recipes.hpp"

namespace backcheck::properties::cvm {
namespace {

using Kept = std::span<const std::int64_t>;

ByName<TensorSpec> output_specs(Pass pass, const Case& c) {
  const bool use_cvm = uses_cvm(c.attributes);
  if (pass == Pass::forward)
    return {{"out", {c.dtype, cvm_out_shape(c.input("x").view(), use_cvm)}}};
  return {{"x_grad", {c.dtype, cvm_x_shape(c.input("out_grad").view(), use_cvm)}}};
}

void complete(Pass pass, Case& c) {
  c.attributes.set("use_cvm", std::int64_t{uses_cvm(c.attributes)});
  output_specs(pass, c);
  if (pass == Pass::forward) return;
  check(backward_args(Call::reading(c)));
  if (c.inputs.contains("lod")) {
    require_offsets("lod", c.input("lod").indices(), c.input("out_grad").shape()[0]);
  }
}

void cut_rows_from_lod(Case& c, Kept rows) {
  std::vector<std::int64_t> lod = c.input("lod").indices();
  for (std::int64_t& start : lod) start = std::ranges::lower_bound(rows, start) - rows.begin();
  c.inputs.at("lod") = Tensor::of_indices(c.input("lod").dtype(), lod);
}

/// The rows of a sequence that goes join a neighbour.
void cut_sequences_from_lod(Case& c, Kept sequences) {
  std::vector<std::int64_t> starts(sequences.begin(), sequences.end());
  starts.push_back(c.input("lod").size() - 1);
  starts.front() = 0;
  c.inputs.at("lod") = c.input("lod").take(0, starts);
}

std::vector<Axis> axes(Pass pass, const Case& c) {
  const std::string name = pass == Pass::forward ? "x" : "out_grad";
  const Shape& shape = c.input(name).shape();
  std::vector<Axis> all{{shape[0], {{name, 0}}}, {shape[1], {{name, 1}}}};
  if (c.inputs.contains("lod")) {
    all[0].cut_rest = cut_rows_from_lod;
    all.push_back({.size = c.input("cvm").shape()[0],
                   .dimensions = {{"cvm", 0}},
                   .cut_rest = cut_sequences_from_lod});
  } else if (pass == Pass::backward) {
    all[0].dimensions.emplace_back("cvm", 0);
  }
  return all;
}

/// The forward copies the other columns, so their slope is the same at any x.
void line_up(const Case& c, Correspondence& lined_up) {
  const Shape shape = output_specs(Pass::backward, c).at("x_grad").shape;
  lined_up.point.inputs["x"] = Tensor(DType::float64, shape);
  std::vector<std::int64_t>& derivatives = lined_up.derivatives["x"];
  derivatives = all_positions(shape.elements());
  for (std::int64_t& element : derivatives) {
    if (element % shape[1] < 2) element = Correspondence::kExempt;
  }
}

Operator describe(Pass pass) {
  Operator op;
  op.settings = {{"use_cvm", Domain::flag}, Setting::size("rows"), Setting::size("cols")};
  if (pass == Pass::forward) {
    op.name = kForward;
    op.summary = "click features: the logarithms of show and click counts, or their removal";
    op.inputs = {{"x", InputKind::value}};
    op.outputs = {"out"};
  } else {
    op.name = kBackward;
    op.summary = "its gradient by x, with the counts of `cvm` in columns 0 and 1";
    op.inputs = {
        {"out_grad", InputKind::value}, {"cvm", InputKind::value}, {"lod", InputKind::index}};
    op.outputs = {"x_grad"};
    op.settings.insert(op.settings.end(), {{"lod", Domain::flag, false}, Setting::index_dtype()});
  }
  name_classes(op, all_classes(pass));
  op.dtypes = float_types;
  op.generate = std::bind_front(generate, pass);
  op.complete = std::bind_front(complete, pass);
  op.output_specs = std::bind_front(output_specs, pass);
  op.expect = std::bind_front(expect, pass);
  op.sizes = std::bind_front(sizes, pass);
  add_working_sizes(op, working_sizes(pass), std::bind_front(classify, pass));
  op.axes = std::bind_front(axes, pass);
  op.laws = laws(pass);
  return op;
}

void add(Registry& registry, Pass pass, const std::shared_ptr<const Operator>& op) {
  registry.add(op);
  add_cpu(registry, *op, std::bind_front(run_cpu, pass));
  add_cuda(registry, *op, bind_cuda,
           {.name = kCuda, .summary = "tuned", .deterministic = true, .habits = kChecksIndices});
  add_cuda(registry, *op, bind_cuda,
           {.name = "cuda-per-element",
            .summary = "baseline: a thread for each element",
            .role = Role::optional,
            .deterministic = true});
}

}  // namespace

bool uses_cvm(const Attributes& attributes) { return attributes.flag_or("use_cvm", true); }

ByName<std::int64_t> sizes(Pass pass, const Case& c) {
  if (pass == Pass::forward)
    return {{"rows", c.input("x").shape()[0]}, {"cols", c.input("x").shape()[1]}};
  const Shape x = output_specs(pass, c).at("x_grad").shape;
  return {{"rows", x[0]}, {"cols", x[1]}, {"sequences", c.input("cvm").shape()[0]}};
}

CvmArgs forward_args(const Call& call) {
  return {call.input("x"), uses_cvm(call.attributes), call.outputs.at("out")};
}

CvmGradArgs backward_args(const Call& call) {
  const TensorView& out_grad = call.input("out_grad");
  const bool use_cvm = uses_cvm(call.attributes);
  const MutableTensorView unplaced{nullptr, out_grad.dtype, cvm_x_shape(out_grad, use_cvm)};
  return {call.input("cvm"), out_grad, call.optional_input("lod"), use_cvm,
          call.output("x_grad").value_or(unplaced)};
}

void register_family(Registry& registry) {
  const auto forward = std::make_shared<const Operator>(describe(Pass::forward));
  Operator backward = describe(Pass::backward);
  backward.derivative = {.forward = forward,
                         .output = "out",
                         .cotangent = "out_grad",
                         .gradients = {{"x", "x_grad"}},
                         .line_up = line_up,
                         .exemption = "columns 0 and 1, which are counts and no derivative"};
  add(registry, Pass::forward, forward);
  add(registry, Pass::backward, std::make_shared<const Operator>(std::move(backward)));
}

}  // namespace backcheck::properties::cvm
