#include <algorithm>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/thor.hpp>

namespace backcheck {

using namespace detail;

void check(const ThorFactors& factors) {
  const auto& [matrix_a, gradient, matrix_g, split_dim] = factors;
  if (split_dim < 1) throw InvalidArgument("split_dim", "1 or more", std::to_string(split_dim));
  require_float("gradient", gradient);
  require_rank("gradient", gradient, 2);
  require_row_major("gradient", gradient);

  const auto blocks = [&](std::int64_t size) {
    return size == 0 ? 0 : (size - 1) / factors.split_dim + 1;
  };
  const std::int64_t bh = blocks(gradient.shape[0]);
  const std::int64_t bw = blocks(gradient.shape[1]);
  const std::int64_t h = std::min(gradient.shape[0], split_dim);
  const std::int64_t w = std::min(gradient.shape[1], split_dim);
  require_tensor("matrix_a", matrix_a, gradient.dtype, {bh, h, h});
  require_tensor("matrix_g", matrix_g, gradient.dtype,
                 matrix_g.shape.rank() == 3 ? Shape{bh * bw, w, w} : Shape{bh, bw, w, w});
}

void check(const ThorArgs& args) {
  check(args.factors);
  require_tensor("out", args.out, args.factors.gradient.dtype, args.factors.gradient.shape);
}

void check(const ThorGradArgs& args) {
  const ThorFactors& f = args.factors;
  check(f);
  const DType dtype = f.gradient.dtype;
  require_tensor("out_grad", args.out_grad, dtype, f.gradient.shape);
  if (args.matrix_a_grad) {
    require_tensor("matrix_a_grad", *args.matrix_a_grad, dtype, f.matrix_a.shape);
  }
  if (args.gradient_grad) {
    require_tensor("gradient_grad", *args.gradient_grad, dtype, f.gradient.shape);
  }
  if (args.matrix_g_grad) {
    require_tensor("matrix_g_grad", *args.matrix_g_grad, dtype, f.matrix_g.shape);
  }
}

}  // namespace backcheck
