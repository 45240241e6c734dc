#include <backcheck/core/detail/sparse_checks.hpp>

#include "sparse_matmul/family.hpp"
#include "sparse_matmul/term_limit.hpp"

namespace backcheck::properties::sparse_matmul {
namespace {

MutableTensorView output_or_unplaced(const Call& call, const std::string& name, DType dtype,
                                     const Shape& shape) {
  return call.output(name).value_or(MutableTensorView{nullptr, dtype, shape});
}

/// A sparse output is named like "out.values", though its argument is a plain tensor of values.
ByName<TensorSpec> specs_of(const Kind& kind, const Case& c, const std::string& output) {
  const Call call = Call::reading(c);
  const Argument like = kind.like(output);
  const Shape shape = output == "out" ? product_shape(kind, call) : shape_of(c, like);
  if (!like.is_sparse) return {{output, {c.dtype, shape}}};
  if (!kind.has_full_outputs(c.attributes)) {
    return {{output + ".values", {c.dtype, {pattern_of(call, like.name, kind.format).entries()}}}};
  }
  return sparse_specs(output, sparse_input(call, output == "out" ? "x" : like.name, kind.format),
                      shape, std::ssize(full_pattern(kind.format, c, output)));
}

}  // namespace

SparseDenseArgs sparse_dense_args(const Kind& kind, const Call& call) {
  const SparseView x = sparse_input(call, "x", kind.format);
  const TensorView& y = call.input("y");
  return {x, y, output_or_unplaced(call, "out", x.values.dtype, out_shape(x, y))};
}

MaskedMatmulArgs masked_args(const Kind& kind, const Call& call) {
  const SparsePattern mask = pattern_of(call, "mask", kind.format);
  detail::require_pattern("mask", mask);
  const TensorView& x = call.input("x");
  return {x, call.input("y"), mask,
          output_or_unplaced(call, "out.values", x.dtype, {mask.entries()})};
}

SparseSparseArgs sparse_sparse_args(const Kind& kind, const Call& call) {
  return {sparse_input(call, "x", kind.format), sparse_input(call, "y", kind.format),
          sparse_output(call, "out").value_or(SparseResult())};
}

SparseDenseGradArgs sparse_dense_grad_args(const Kind& kind, const Call& call) {
  return {sparse_input(call, "x", kind.format), call.input("y"), call.input("out_grad"),
          call.output("x_grad.values"), call.output("y_grad")};
}

MaskedMatmulGradArgs masked_grad_args(const Kind& kind, const Call& call) {
  return {call.input("x"), call.input("y"), sparse_input(call, "out_grad", kind.format),
          call.output("x_grad"), call.output("y_grad")};
}

SparseSparseGradArgs sparse_sparse_grad_args(const Kind& kind, const Call& call) {
  return {sparse_input(call, "x", kind.format),
          sparse_input(call, "y", kind.format),
          sparse_input(call, "out_grad", kind.format),
          parse_gradient_pattern(call.attributes.text("pattern")),
          sparse_output(call, "x_grad"),
          sparse_output(call, "y_grad")};
}

void check_call(const Kind& kind, const Call& call) {
  const bool is_forward = kind.pass == Pass::forward;
  if (kind.operands == Operands::sparse_dense) {
    is_forward ? check(sparse_dense_args(kind, call)) : check(sparse_dense_grad_args(kind, call));
  } else if (kind.operands == Operands::masked) {
    is_forward ? check(masked_args(kind, call)) : check(masked_grad_args(kind, call));
  } else if (!is_forward) {
    check(sparse_sparse_grad_args(kind, call));
  } else if (call.outputs.empty()) {
    product_shape(kind, call);
  } else {
    check(sparse_sparse_args(kind, call));
  }
}

void complete(const Kind& kind, Case& c) {
  const bool has_pattern = kind.operands == Operands::sparse_sparse && kind.pass == Pass::backward;
  if (has_pattern && !c.attributes.contains("pattern")) c.attributes.set("pattern", "full");
  check_call(kind, Call::reading(c));
  for (const Argument& argument : kind.arguments()) {
    if (argument.is_sparse) require_sparse_contents(c, argument.name);
  }
  if (kind.operands == Operands::sparse_sparse) require_terms_within_limit(c);
}

Shape shape_of(const Case& c, const Argument& argument) {
  return argument.is_sparse ? c.attributes.shape(argument.name + ".shape")
                            : c.input(argument.name).shape();
}

Shape product_shape(const Kind& kind, const Call& call) {
  if (kind.operands == Operands::masked) {
    return call.attributes.shape(kind.like("out").name + ".shape");
  }
  const SparseView x = sparse_input(call, "x", kind.format);
  return kind.operands == Operands::sparse_dense
             ? out_shape(x, call.input("y"))
             : out_shape(x, sparse_input(call, "y", kind.format));
}

ByName<std::int64_t> sizes(const Kind& kind, const Case& c) {
  const Call call = Call::reading(c);
  const Shape out = product_shape(kind, call);
  const std::int64_t members = out.rank() == 3 ? out[0] : 1;
  const auto entries = [&](const std::string& name) {
    return pattern_of(call, name, kind.format).entries() / std::max<std::int64_t>(members, 1);
  };
  ByName<std::int64_t> all{
      {"batch", members},
      {"rows", out.end()[-2]},
      {"inner", shape_of(c, kind.like("x_grad")).end()[-1]},
      {"cols", out.end()[-1]},
      {"entries", entries(kind.operands == Operands::masked ? kind.like("out").name : "x")}};
  if (kind.operands == Operands::sparse_sparse) all["y_entries"] = entries("y");
  return all;
}

ByName<TensorSpec> output_specs(const Kind& kind, const Case& c) {
  if (kind.pass == Pass::forward) return specs_of(kind, c, "out");
  ByName<TensorSpec> specs;
  for (const char* output : {"x_grad", "y_grad"}) {
    if (c.asks_for(output)) specs.merge(specs_of(kind, c, output));
  }
  return specs;
}

Tensors implied_outputs(const Kind& kind, const Case& c) {
  Tensors parts;
  for (const std::string& output : c.outputs) {
    const Argument like = kind.like(output);
    if (!like.is_sparse) continue;
    const Shape shape = output == "out" ? product_shape(kind, Call::reading(c)) : shape_of(c, like);
    parts[output + ".shape"] = Tensor::of_indices(DType::int64, {shape.begin(), shape.end()});
    for (const std::string part : {".row_offsets", ".col_indices", ".indices"}) {
      if (kind.has_full_outputs(c.attributes) || !c.inputs.contains(like.name + part)) continue;
      parts[output + part] = c.input(like.name + part);
    }
  }
  return parts;
}

}  // namespace backcheck::properties::sparse_matmul
