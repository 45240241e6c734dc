// The definition of update_thor_gradient and its gradient. Results are not yet rounded to the
// storage type.
#pragma once

#include <algorithm>

#include <backcheck/core/thor.hpp>
#include <backcheck/reference/matrices.hpp>

namespace backcheck::reference {

/// The product of three matrices. Its grouping, and what is rounded on the way, is the caller's.
template <class Acc>
using Chain = std::function<Rows<Acc>(const Rows<Acc>&, const Rows<Acc>&, const Rows<Acc>&)>;

template <class Acc>
Rows<Acc> from_the_left(const Rows<Acc>& a, const Rows<Acc>& b, const Rows<Acc>& c) {
  return product(product(a, b), c);
}

template <class Acc>
class Thor {
 public:
  Thor(const ThorFactors& f, const Lift<Acc>& lift, Chain<Acc> chain = from_the_left<Acc>)
      : a_(lifted(f.matrix_a, lift)),
        x_(lifted(f.gradient, lift)),
        g_(lifted(f.matrix_g, lift)),
        chain_(std::move(chain)) {
    const Index h = a_.cols();
    const Index w = g_.cols();
    for (Index top = 0; top < x_.rows(); top += h) {
      for (Index left = 0; left < x_.cols(); left += w) {
        blocks_.push_back({top, left, std::min(h, x_.rows() - top), std::min(w, x_.cols() - left),
                           std::ssize(blocks_) * w});
      }
    }
  }

  Rows<Acc> out() const {
    Rows<Acc> sums = zeros_like(x_);
    for (const Block& b : blocks_) add_at(sums, b.top, b.left, chain_(a(b), b.of(x_), g(b)));
    return sums;
  }

  Rows<Acc> gradient_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros_like(x_);
    for (const Block& b : blocks_) {
      add_at(sums, b.top, b.left, chain_(transposed(a(b)), b.of(out_grad), transposed(g(b))));
    }
    return sums;
  }

  Rows<Acc> matrix_a_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros_like(a_);
    for (const Block& b : blocks_) {
      add_at(sums, b.top, 0, chain_(b.of(out_grad), transposed(g(b)), transposed(b.of(x_))));
    }
    return sums;
  }

  Rows<Acc> matrix_g_grad(const Rows<Acc>& out_grad) const {
    Rows<Acc> sums = zeros_like(g_);
    for (const Block& b : blocks_) {
      add_at(sums, b.g_top, 0, chain_(transposed(b.of(x_)), transposed(a(b)), b.of(out_grad)));
    }
    return sums;
  }

 private:
  /// Cut back to the gradient, so that what meets only padding is never read.
  struct Block {
    Index top, left, rows, cols;
    Index g_top;

    Rows<Acc> of(const Rows<Acc>& matrix) const { return matrix.block(top, left, rows, cols); }
  };

  static Rows<Acc> zeros_like(const Rows<Acc>& m) { return zeros<Acc>(m.rows(), m.cols()); }
  Rows<Acc> a(const Block& b) const { return a_.block(b.top, 0, b.rows, b.rows); }
  Rows<Acc> g(const Block& b) const { return g_.block(b.g_top, 0, b.cols, b.cols); }

  Rows<Acc> a_, x_, g_;
  Chain<Acc> chain_;
  std::vector<Block> blocks_;
};

}  // namespace backcheck::reference
