#include <vector>

#include <backcheck/core/addmm.hpp>
#include <backcheck/core/detail/checks.hpp>

namespace backcheck {
namespace {

using namespace detail;

Shape leading_axes(const Shape& shape) { return Shape(std::span(shape.begin(), shape.end() - 2)); }

}  // namespace

Shape out_shape(const AffineProduct& product) {
  const auto& [input, x, y, alpha, beta] = product;
  require_float("x", x);
  require_dtype("y", y, x.dtype);
  require_dtype("input", input, x.dtype);
  require_rank_at_least("x", x, 2);
  require_rank_at_least("y", y, 2);
  require_row_major("input", input);
  require_row_major("x", x);
  require_row_major("y", y);

  const std::int64_t inner = x.shape.end()[-1];
  if (y.shape.end()[-2] != inner) {
    throw InvalidArgument("y", std::to_string(inner) + " rows, one for each column of x",
                          "shape " + to_string(y.shape));
  }
  const auto batch = broadcast(leading_axes(x.shape), leading_axes(y.shape));
  if (!batch) {
    throw InvalidArgument(
        "y", "leading axes that broadcast with x's " + to_string(leading_axes(x.shape)),
        to_string(leading_axes(y.shape)));
  }
  std::vector<std::int64_t> sizes(batch->begin(), batch->end());
  sizes.insert(sizes.end(), {x.shape.end()[-2], y.shape.end()[-1]});
  const Shape shape(sizes);
  if (broadcast(input.shape, shape) != shape) {
    throw InvalidArgument("input", "a shape that broadcasts to " + to_string(shape),
                          to_string(input.shape));
  }
  return shape;
}

void check(const AddmmArgs& args) {
  require_tensor("out", args.out, args.product.x.dtype, out_shape(args.product));
}

void check(const AddmmGradArgs& args) {
  const AffineProduct& p = args.product;
  require_tensor("out_grad", args.out_grad, p.x.dtype, out_shape(p));
  if (args.input_grad) require_tensor("input_grad", *args.input_grad, p.x.dtype, p.input.shape);
  if (args.x_grad) require_tensor("x_grad", *args.x_grad, p.x.dtype, p.x.shape);
  if (args.y_grad) require_tensor("y_grad", *args.y_grad, p.x.dtype, p.y.shape);
}

}  // namespace backcheck
