// The definition of cvm and its gradient. T is the storage type, in which copies are made.
#pragma once

#include <cmath>

#include <backcheck/core/cvm.hpp>
#include <backcheck/reference/views.hpp>

namespace backcheck::reference {

/// The columns of `out`, side by side.
template <class T, class Acc>
struct ClickFeatures {
  Rows<Acc> logarithms;  ///< two columns with `use_cvm`, else none; not yet rounded to T
  Rows<T> others;
};

template <class Real>
struct PlainLogarithms {
  using Scalar = Real;

  Real log1p(double count) const { return std::log1p(static_cast<Real>(count)); }
  Real difference(Real a, Real b) const { return a - b; }
};

template <class T, class Math = PlainLogarithms<Working<T>>>
ClickFeatures<T, typename Math::Scalar> cvm(const TensorView& x_view, bool use_cvm,
                                            const Math& math = {}) {
  const RowsView<T> x = rows_of<T>(x_view);
  Rows<typename Math::Scalar> logarithms(x.rows(), use_cvm ? 2 : 0);
  for (Eigen::Index r = 0; r < x.rows() && use_cvm; ++r) {
    logarithms(r, 0) = math.log1p(widen<double>(x(r, 0)));
    logarithms(r, 1) = math.difference(math.log1p(widen<double>(x(r, 1))), logarithms(r, 0));
  }
  return {std::move(logarithms), x.rightCols(x.cols() - 2)};
}

template <class T>
Rows<T> cvm_grad(const CvmGradArgs& args) {
  const RowsView<T> out_grad = rows_of<T>(args.out_grad);
  const RowsView<T> counts = rows_of<T>(args.cvm);
  const Indices lod = args.lod ? indices_of(*args.lod) : Indices();
  const Eigen::Index others = out_grad.cols() - (args.use_cvm ? 2 : 0);
  Rows<T> x_grad(out_grad.rows(), 2 + others);
  x_grad.rightCols(others) = out_grad.rightCols(others);
  for (Eigen::Index s = 0; s < counts.rows(); ++s) {
    for (Eigen::Index r = args.lod ? lod[s] : s; r < (args.lod ? lod[s + 1] : s + 1); ++r) {
      x_grad(r, 0) = counts(s, 0);
      x_grad(r, 1) = counts(s, 1);
    }
  }
  return x_grad;
}

}  // namespace backcheck::reference
