#include <backcheck/core/detail/index_checks.hpp>
#include <backcheck/core/detail/sparse_checks.hpp>
#include <backcheck/core/sparse_matmul.hpp>
#include <backcheck/reference/kernels.hpp>
#include <backcheck/reference/sparse_matmul.hpp>

#include "working.hpp"

namespace backcheck::reference {
namespace {

using detail::require_contents;

template <class Acc>
Dense<Acc> dense(const TensorView& view, const Lift<Acc>& lift) {
  return {lifted(view, lift), view.shape};
}

void store_indices(const Indices& indices, const MutableTensorView& output) {
  output.dtype == DType::int32 ? store_as<std::int32_t>(indices, output)
                               : store_as<std::int64_t>(indices, output);
}

template <class Acc>
void store_full(std::string_view name, const Sparse<Acc>& full, const Shape& shape,
                const SparseResult& result) {
  const Index count = std::ssize(full);
  if (count != result.values.shape[0]) {
    throw InvalidArgument(name, "room for " + std::to_string(count) + " entries",
                          std::to_string(result.values.shape[0]));
  }
  Rows<Acc> values(1, count);
  Rows<Index> coordinates(3, count);
  Indices offsets = Indices::Zero(result.row_offsets ? result.row_offsets->shape[0] : 0);
  for (Index e = 0; e < count; ++e) {
    const auto [member, row, col] = full[e].at;
    values(0, e) = full[e].value;
    coordinates.col(e) << member, row, col;
    if (result.row_offsets) ++offsets[member * shape.end()[-2] + row + 1];
  }
  store(values, result.values);
  const Index axes = result.row_offsets ? 1 : shape.rank();
  if (result.indices) {
    store_indices(coordinates.bottomRows(axes).template reshaped<Eigen::RowMajor>(),
                  *result.indices);
  }
  for (Index r = 1; r < offsets.size(); ++r) offsets[r] += offsets[r - 1];
  if (result.row_offsets) store_indices(offsets, *result.row_offsets);
}

}  // namespace

template <>
void run(const SparseDenseArgs& args) {
  check(args);
  require_contents("x", args.x.pattern);
  with_working_lift(args.y.dtype, [&]<class Acc>(const Lift<Acc>& lift) {
    store(add_product(Dense<Acc>::zeros(args.out.shape), lifted(args.x, lift), dense(args.y, lift)),
          args.out);
  });
}

template <>
void run(const SparseDenseGradArgs& args) {
  check(args);
  require_contents("x", args.x.pattern);
  with_working_lift(args.y.dtype, [&]<class Acc>(const Lift<Acc>& lift) {
    const Dense<Acc> out_grad = dense(args.out_grad, lift);
    if (args.x_grad) {
      store(product_at(positions_of(args.x.pattern), out_grad, transposed(dense(args.y, lift))),
            *args.x_grad);
    }
    if (args.y_grad) {
      store(
          add_product(Dense<Acc>::zeros(args.y.shape), transposed(lifted(args.x, lift)), out_grad),
          *args.y_grad);
    }
  });
}

template <>
void run(const MaskedMatmulArgs& args) {
  check(args);
  require_contents("mask", args.mask);
  with_working_lift(args.x.dtype, [&](const auto& lift) {
    store(product_at(positions_of(args.mask), dense(args.x, lift), dense(args.y, lift)), args.out);
  });
}

template <>
void run(const MaskedMatmulGradArgs& args) {
  check(args);
  require_contents("out_grad", args.out_grad.pattern);
  with_working_lift(args.x.dtype, [&]<class Acc>(const Lift<Acc>& lift) {
    const Sparse<Acc> out_grad = lifted(args.out_grad, lift);
    if (args.x_grad) {
      store(add_product(Dense<Acc>::zeros(args.x.shape), out_grad, transposed(dense(args.y, lift))),
            *args.x_grad);
    }
    if (args.y_grad) {
      store(add_product(transposed(Dense<Acc>::zeros(args.y.shape)), transposed(out_grad),
                        dense(args.x, lift)),
            *args.y_grad);
    }
  });
}

std::int64_t out_entries(const SparseView& x, const SparseView& y) {
  out_shape(x, y);
  require_contents("x", x.pattern);
  require_contents("y", y.pattern);
  const Lift<float> ignore = [](double /*stored*/) { return 0.0F; };
  const std::int64_t entries = std::ssize(product(lifted(x, ignore), lifted(y, ignore)));
  detail::require_countable("out", entries, x.pattern.indices.dtype);
  return entries;
}

template <>
void run(const SparseSparseArgs& args) {
  check(args);
  require_contents("x", args.x.pattern);
  require_contents("y", args.y.pattern);
  with_working_lift(args.x.values.dtype, [&](const auto& lift) {
    store_full("out", product(lifted(args.x, lift), lifted(args.y, lift)),
               out_shape(args.x, args.y), args.out);
  });
}

template <>
void run(const SparseSparseGradArgs& args) {
  check(args);
  require_contents("x", args.x.pattern);
  require_contents("y", args.y.pattern);
  require_contents("out_grad", args.out_grad.pattern);
  with_working_lift(args.x.values.dtype, [&]<class Acc>(const Lift<Acc>& lift) {
    const auto store_gradient = [&](std::string_view name, const Sparse<Acc>& full,
                                    const SparsePattern& like, const SparseResult& result) {
      if (args.pattern == GradientPattern::full) return store_full(name, full, like.shape, result);
      store(values_at(positions_of(like), full), result.values);
    };
    const Sparse<Acc> out_grad = lifted(args.out_grad, lift);
    if (args.x_grad) {
      store_gradient("x_grad", product(out_grad, transposed(lifted(args.y, lift))), args.x.pattern,
                     *args.x_grad);
    }
    if (args.y_grad) {
      store_gradient("y_grad", product(transposed(lifted(args.x, lift)), out_grad), args.y.pattern,
                     *args.y_grad);
    }
  });
}

}  // namespace backcheck::reference
