#include <array>
#include <limits>

#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/core/sparse_matmul.hpp>

namespace backcheck {
namespace {

using namespace detail;

constexpr std::array<std::string_view, 2> kPatterns{"full", "operand"};

std::int64_t last(const Shape& shape) { return shape[shape.rank() - 1]; }

/// A dense matrix beside `sparse`: one for all its members, or one for each.
void require_dense(std::string_view argument, const TensorView& dense, DType dtype,
                   const SparsePattern& sparse, std::int64_t rows, std::int64_t cols) {
  const Shape shared{rows, cols};
  const bool is_batch = sparse.is_batch() && dense.shape.rank() == 3;
  require_tensor(argument, dense, dtype, is_batch ? shared.stacked(sparse.members()) : shared);
}

void require_masked_operands(const TensorView& x, const TensorView& y, const SparsePattern& mask) {
  require_float("x", x);
  require_rank_at_least("x", x, 2);
  require_dense("x", x, x.dtype, mask, mask.rows(), last(x.shape));
  require_dense("y", y, x.dtype, mask, last(x.shape), mask.cols());
}

/// A result of this shape, in the format and index type of `like`, with any number of entries.
void require_full(const std::string& argument, const SparseResult& result, const Shape& shape,
                  const SparseView& like) {
  if (!result.indices) {
    throw InvalidArgument(indices_name(argument, like.pattern.format()), "a tensor", "none");
  }
  const SparsePattern pattern{shape, *result.indices, result.row_offsets};
  const DType index_dtype = like.pattern.indices.dtype;
  require_format(argument, pattern, like.pattern.format());
  require_dtype(indices_name(argument, pattern.format()), pattern.indices, index_dtype);
  require_sparse(argument, {pattern, result.values}, like.values.dtype);
  require_countable(argument, pattern.entries(), index_dtype);
}

void require_gradient(const std::string& argument, const std::optional<SparseResult>& gradient,
                      const SparseView& operand, GradientPattern pattern) {
  if (!gradient) return;
  if (pattern == GradientPattern::full) {
    return require_full(argument, *gradient, operand.pattern.shape, operand);
  }
  if (gradient->indices || gradient->row_offsets) {
    throw InvalidArgument(argument, "values alone with pattern operand", "indices too");
  }
  require_tensor(argument + ".values", gradient->values, operand.values.dtype,
                 operand.values.shape);
}

/// A full result names its rows and columns in its own index type.
void require_nameable(std::string_view argument, const SparsePattern& like, const Shape& shape) {
  constexpr std::int64_t kMost = std::int64_t{std::numeric_limits<std::int32_t>::max()} + 1;
  for (const std::int64_t size : shape) {
    if (like.indices.dtype == DType::int64 || size <= kMost) continue;
    throw InvalidArgument(argument, "sizes of at most 2^31 with int32 indices", to_string(shape));
  }
}

}  // namespace

std::string_view name_of(GradientPattern pattern) {
  return kPatterns.at(static_cast<std::size_t>(pattern));
}

GradientPattern parse_gradient_pattern(std::string_view name) {
  return static_cast<GradientPattern>(find_name("pattern", name, kPatterns));
}

Shape out_shape(const SparseView& x, const TensorView& y) {
  require_float("x.values", x.values);
  require_sparse("x", x, x.values.dtype);
  require_rank_at_least("y", y, 2);
  require_dense("y", y, x.values.dtype, x.pattern, x.pattern.cols(), last(y.shape));
  return x.pattern.shape.with_size(x.pattern.shape.rank() - 1, last(y.shape));
}

Shape out_shape(const SparseView& x, const SparseView& y) {
  const DType dtype = x.values.dtype;
  if (dtype != DType::float32 && dtype != DType::float64) {
    throw InvalidArgument("x.values", "float32 or float64", name_of(dtype));
  }
  require_sparse("x", x, dtype);
  require_format("y", y.pattern, x.pattern.format());
  require_sparse("y", y, dtype);
  const Shape member{x.pattern.cols(), y.pattern.cols()};
  const Shape wanted = x.pattern.is_batch() ? member.stacked(x.pattern.members()) : member;
  if (y.pattern.shape != wanted) {
    throw InvalidArgument("y.shape", to_string(wanted), to_string(y.pattern.shape));
  }
  return x.pattern.shape.with_size(x.pattern.shape.rank() - 1, y.pattern.cols());
}

void check(const SparseDenseArgs& args) {
  require_tensor("out", args.out, args.x.values.dtype, out_shape(args.x, args.y));
}

void check(const SparseDenseGradArgs& args) {
  const DType dtype = args.x.values.dtype;
  require_tensor("out_grad", args.out_grad, dtype, out_shape(args.x, args.y));
  if (args.x_grad) require_tensor("x_grad", *args.x_grad, dtype, args.x.values.shape);
  if (args.y_grad) require_tensor("y_grad", *args.y_grad, dtype, args.y.shape);
}

void check(const MaskedMatmulArgs& args) {
  require_format("mask", args.mask, SparseFormat::csr);
  require_pattern("mask", args.mask);
  require_masked_operands(args.x, args.y, args.mask);
  require_tensor("out", args.out, args.x.dtype, {args.mask.entries()});
}

void check(const MaskedMatmulGradArgs& args) {
  require_format("out_grad", args.out_grad.pattern, SparseFormat::csr);
  require_sparse("out_grad", args.out_grad, args.x.dtype);
  require_masked_operands(args.x, args.y, args.out_grad.pattern);
  if (args.x_grad) require_tensor("x_grad", *args.x_grad, args.x.dtype, args.x.shape);
  if (args.y_grad) require_tensor("y_grad", *args.y_grad, args.x.dtype, args.y.shape);
}

void check(const SparseSparseArgs& args) {
  const Shape shape = out_shape(args.x, args.y);
  require_nameable("out", args.x.pattern, shape);
  require_full("out", args.out, shape, args.x);
}

void check(const SparseSparseGradArgs& args) {
  const Shape shape = out_shape(args.x, args.y);
  require_format("out_grad", args.out_grad.pattern, args.x.pattern.format());
  require_sparse("out_grad", args.out_grad, args.x.values.dtype);
  if (args.out_grad.pattern.shape != shape) {
    throw InvalidArgument("out_grad.shape", to_string(shape),
                          to_string(args.out_grad.pattern.shape));
  }
  if (args.pattern == GradientPattern::full) {
    if (args.x_grad) require_nameable("x_grad", args.x.pattern, args.x.pattern.shape);
    if (args.y_grad) require_nameable("y_grad", args.y.pattern, args.y.pattern.shape);
  }
  require_gradient("x_grad", args.x_grad, args.x, args.pattern);
  require_gradient("y_grad", args.y_grad, args.y, args.pattern);
}

}  // namespace backcheck
