// A pattern is three arguments: row offsets or None, indices, and a shape.
#include "binding.hpp"

#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/core/sparse_matmul.hpp>

namespace backcheck::python::torch {
namespace {

template <class Args>
void run(Call& call, const Args& args, std::string_view name, const SparsePattern& pattern) {
  const Plan* const plan = plan_for(call, name, pattern);
  call.device() == kHost ? reference::run(args) : on_gpu(call, args, plan);
}

nb::object sparse_dense(Given values, Given y, Given offsets, Given indices, Given shape) {
  Call call("x.values", values);
  const SparseView x{call.pattern("x", offsets, indices, shape), call.input("x.values", values)};
  const TensorView dense = call.input("y", y);
  const Output out = call.output(out_shape(x, dense));
  run(call, SparseDenseArgs{x, dense, *out}, "x", x.pattern);
  return out.tensor;
}

nb::tuple sparse_dense_grad(Given values, Given y, Given out_grad, Given offsets, Given indices,
                            Given shape, Given wanted) {
  Call call("out_grad", out_grad);
  const SparseView x{call.pattern("x", offsets, indices, shape), call.input("x.values", values)};
  const TensorView dense = call.input("y", y);
  const Output x_grad = call.output(x.values.shape, wants(wanted, 0));
  const Output y_grad = call.output(dense.shape, wants(wanted, 1));
  run(call,
      SparseDenseGradArgs{x, dense, call.input("out_grad", out_grad), x_grad.view, y_grad.view},
      "x", x.pattern);
  return nb::make_tuple(x_grad.tensor, y_grad.tensor);
}

nb::object masked(Given x, Given y, Given offsets, Given indices, Given shape) {
  Call call("x", x);
  const SparsePattern mask = call.pattern("mask", offsets, indices, shape);
  detail::require_pattern("mask", mask);
  const Output out = call.output({mask.entries()});
  run(call, MaskedMatmulArgs{call.input("x", x), call.input("y", y), mask, *out}, "mask", mask);
  return out.tensor;
}

nb::tuple masked_grad(Given x, Given y, Given out_grad, Given offsets, Given indices, Given shape,
                      Given wanted) {
  Call call("out_grad", out_grad);
  const SparsePattern mask = call.pattern("mask", offsets, indices, shape);
  MaskedMatmulGradArgs args{
      call.input("x", x), call.input("y", y), {mask, call.input("out_grad", out_grad)}};
  const Output x_grad = call.output(args.x.shape, wants(wanted, 0));
  const Output y_grad = call.output(args.y.shape, wants(wanted, 1));
  args.x_grad = x_grad.view;
  args.y_grad = y_grad.view;
  run(call, args, "mask", mask);
  return nb::make_tuple(x_grad.tensor, y_grad.tensor);
}

/// Its pattern is the `position`th of `patterns`.
SparseView matrix(Call& call, std::string_view name, Given values, const nb::args& patterns,
                  std::size_t position) {
  const std::size_t first = 3 * position;
  return {call.pattern(name, patterns[first], patterns[first + 1], patterns[first + 2]),
          call.input(name, values)};
}

/// Returns values, row offsets or None, and indices.
nb::tuple sparse_sparse(Given x_values, Given y_values, const nb::args& patterns) {
  Call call("x.values", x_values);
  SparseSparseArgs args{
      matrix(call, "x", x_values, patterns, 0), matrix(call, "y", y_values, patterns, 1), {}};
  const Shape shape = out_shape(args.x, args.y);
  Plan plan;
  if (call.device() == kHost) {
    plan.out_entries = reference::out_entries(args.x, args.y);
  } else {
    on_gpu(call, std::pair(args.x.pattern, args.y.pattern), plan);
  }
  const SparsePattern& like = args.x.pattern;
  const bool is_csr = like.format() == SparseFormat::csr;
  const Output values = call.output({plan.out_entries});
  const Output offsets =
      call.output({like.members() * like.rows() + 1}, like.indices.dtype, is_csr);
  const Output indices = call.output(
      is_csr ? Shape{plan.out_entries} : Shape{shape.rank(), plan.out_entries}, like.indices.dtype);
  args.out = {*values, indices.view, offsets.view};
  const Plan* const planned = &plan;
  call.device() == kHost ? reference::run(args) : on_gpu(call, args, planned);
  return nb::make_tuple(values.tensor, offsets.tensor, indices.tensor);
}

/// `rest` is the three patterns, and which gradients are wanted.
nb::tuple sparse_sparse_grad(Given x_values, Given y_values, Given out_grad, const nb::args& rest) {
  Call call("out_grad", out_grad);
  SparseSparseGradArgs args{matrix(call, "x", x_values, rest, 0),
                            matrix(call, "y", y_values, rest, 1),
                            matrix(call, "out_grad", out_grad, rest, 2), GradientPattern::operand};
  const Given wanted = rest[rest.size() - 1];
  const Output x_grad = call.output(args.x.values.shape, wants(wanted, 0));
  const Output y_grad = call.output(args.y.values.shape, wants(wanted, 1));
  if (x_grad.view) args.x_grad = {*x_grad};
  if (y_grad.view) args.y_grad = {*y_grad};
  call.device() == kHost ? reference::run(args) : on_gpu(call, args);
  return nb::make_tuple(x_grad.tensor, y_grad.tensor);
}

}  // namespace

void bind_sparse_matmul(nb::module_& module) {
  for (const std::string format : {"csr", "coo"}) {
    const std::string by_dense = "matmul_" + format + "_dense";
    define(module, by_dense.c_str(), sparse_dense);
    define(module, (by_dense + "_grad").c_str(), sparse_dense_grad);
    const std::string by_sparse = by_dense.substr(0, by_dense.rfind('_') + 1) + format;
    module.def(by_sparse.c_str(), sparse_sparse);
    module.def((by_sparse + "_grad").c_str(), sparse_sparse_grad);
  }
  define(module, "masked_matmul_csr", masked);
  define(module, "masked_matmul_csr_grad", masked_grad);
}

}  // namespace backcheck::python::torch
