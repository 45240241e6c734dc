// The definition of addmm and its gradient. Results are not yet rounded to the storage type.
#pragma once

#include <backcheck/core/addmm.hpp>
#include <backcheck/reference/matrices.hpp>

namespace backcheck::reference {

/// `alpha` or `beta` as it is applied: in the accumulator's type.
inline double as_applied(double scalar, DType dtype) {
  // GCC 12 drops the rounding when it vectorises two of these side by side.
  const volatile auto rounded = static_cast<float>(scalar);
  return dtype == DType::float64 ? scalar : rounded;
}

template <class Acc>
class Addmm {
 public:
  Addmm(const AffineProduct& p, const Lift<Acc>& lift)
      : shape_(out_shape(p)),
        m_(shape_.end()[-2]),
        k_(p.x.shape.end()[-1]),
        // A sum of no terms is 0 even beside an infinite scalar.
        alpha_(shape_.elements() == 0 || k_ == 0 ? 0 : as_applied(p.alpha, p.x.dtype)),
        beta_(shape_.elements() == 0 ? 0 : as_applied(p.beta, p.x.dtype)),
        input_shape_(p.input.shape),
        x_member_(broadcast_positions(members(p.x.shape), members(shape_))),
        y_member_(broadcast_positions(members(p.y.shape), members(shape_))),
        x_(lifted(p.x, lift)),
        y_(lifted(p.y, lift)) {}

  Rows<Acc> out(const Rows<Acc>& input) const {
    Rows<Acc> sums = zeros<Acc>(x_member_.size() * m_, y_.cols());
    for (Index b = 0; b < x_member_.size() && alpha_ != 0; ++b) {
      add_at(sums, b * m_, 0, product(x(b), y(b)));
    }
    Rows<Acc> out = sums * Acc(alpha_);
    const Indices source = broadcast_positions(input_shape_, shape_);
    for (Index i = 0; i < out.size() && beta_ != 0; ++i) {
      out.data()[i] = out.data()[i] + Acc(beta_) * input.data()[source[i]];
    }
    return out;
  }

  Rows<Acc> input_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros<Acc>(input_shape_.elements(), 1);
    const Indices source = broadcast_positions(input_shape_, shape_);
    for (Index i = 0; i < out_grad.size() && beta_ != 0; ++i) {
      sums(source[i], 0) = sums(source[i], 0) + out_grad.data()[i];
    }
    return sums * Acc(beta_);
  }

  Rows<Acc> x_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros<Acc>(x_.rows(), x_.cols());
    for (Index b = 0; b < x_member_.size() && alpha_ != 0; ++b) {
      add_at(sums, x_member_[b] * m_, 0, product(member(out_grad, b, m_), transposed(y(b))));
    }
    return sums * Acc(alpha_);
  }

  Rows<Acc> y_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros<Acc>(y_.rows(), y_.cols());
    for (Index b = 0; b < x_member_.size() && alpha_ != 0; ++b) {
      add_at(sums, y_member_[b] * k_, 0, product(transposed(x(b)), member(out_grad, b, m_)));
    }
    return sums * Acc(alpha_);
  }

 private:
  static Shape members(const Shape& shape) {
    return Shape(std::span(shape.begin(), shape.end() - 2));
  }
  static Rows<Acc> member(const Rows<Acc>& batch, Index b, Index rows) {
    return batch.middleRows(b * rows, rows);
  }
  Rows<Acc> x(Index b) const { return member(x_, x_member_[b], m_); }
  Rows<Acc> y(Index b) const { return member(y_, y_member_[b], k_); }

  Shape shape_;
  Index m_, k_;
  double alpha_, beta_;
  Shape input_shape_;
  Indices x_member_, y_member_;  ///< for each member of `out`, the one that it is made of
  Rows<Acc> x_, y_;
};

}  // namespace backcheck::reference
