#include <backcheck/core/detail/index_checks.hpp>
#include <backcheck/reference/cvm.hpp>
#include <backcheck/reference/kernels.hpp>

namespace backcheck::reference {
namespace {

template <class T>
Eigen::Map<Rows<T>> writable(const MutableTensorView& matrix) {
  return {static_cast<T*>(matrix.data), matrix.shape[0], matrix.shape[1]};
}

}  // namespace

template <>
void run(const CvmArgs& args) {
  check(args);
  with_float_type(args.x.dtype, [&]<class T>(std::type_identity<T>) {
    const auto [logarithms, others] = cvm<T>(args.x, args.use_cvm);
    writable<T>(args.out).leftCols(logarithms.cols()) = logarithms.template cast<T>();
    writable<T>(args.out).rightCols(others.cols()) = others;
  });
}

template <>
void run(const CvmGradArgs& args) {
  check(args);
  if (args.lod) detail::require_offsets("lod", *args.lod, args.out_grad.shape[0]);
  with_float_type(args.out_grad.dtype, [&]<class T>(std::type_identity<T>) {
    writable<T>(args.x_grad) = cvm_grad<T>(args);
  });
}

}  // namespace backcheck::reference
