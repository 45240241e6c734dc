#include <backcheck/core/cvm.hpp>
#include <backcheck/core/detail/checks.hpp>

namespace backcheck {
namespace {

using namespace detail;

constexpr std::int64_t kCounts = 2;

void require_rows(std::string_view argument, const TensorView& view, bool has_counts) {
  require_float(argument, view);
  require_rank(argument, view, 2);
  require_row_major(argument, view);
  if (has_counts && view.shape[1] < kCounts) {
    throw InvalidArgument(argument, "a width of 2 or more", "shape " + to_string(view.shape));
  }
}

}  // namespace

Shape cvm_out_shape(const TensorView& x, bool use_cvm) {
  require_rows("x", x, true);
  return {x.shape[0], x.shape[1] - (use_cvm ? 0 : kCounts)};
}

Shape cvm_x_shape(const TensorView& out_grad, bool use_cvm) {
  require_rows("out_grad", out_grad, use_cvm);
  return {out_grad.shape[0], out_grad.shape[1] + (use_cvm ? 0 : kCounts)};
}

void check(const CvmArgs& args) {
  require_tensor("out", args.out, args.x.dtype, cvm_out_shape(args.x, args.use_cvm));
}

void check(const CvmGradArgs& args) {
  const Shape shape = cvm_x_shape(args.out_grad, args.use_cvm);
  std::int64_t sequences = shape[0];
  if (args.lod) {
    require_index_dtype("lod", *args.lod);
    require_rank("lod", *args.lod, 1);
    require_row_major("lod", *args.lod);
    sequences = args.lod->shape[0] - 1;
    if (sequences < (shape[0] > 0 ? 1 : 0)) {
      throw InvalidArgument("lod", "offsets from 0 to " + std::to_string(shape[0]),
                            "shape " + to_string(args.lod->shape));
    }
  }
  require_tensor("cvm", args.cvm, args.out_grad.dtype, {sequences, kCounts});
  require_tensor("x_grad", args.x_grad, args.out_grad.dtype, shape);
}

}  // namespace backcheck
