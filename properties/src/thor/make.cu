// The tensors of a recipe of THOR, and its expected results.
#include "common/maker.cuh"
#include "thor/blocking.hpp"
#include "thor/recipes.hpp"

namespace backcheck::properties::thor {
namespace {

/// Leaves at most 256 signs in each row and column of a factor. Its product with a block of signs
/// is then exact in any type, as the contract lets a kernel round it.
void thin_out(const DevicePool& pool, double* factor, std::int64_t matrices, std::int64_t side) {
  const std::int64_t period = (side + 255) / 256;
  if (period == 1) return;
  for_each(pool, matrices * side * side, [=] PORTABLE(std::int64_t i) {
    if ((i % side + i / side % side + i / side / side) % period != 0) factor[i] = 0;
  });
}

/// Copies the top left of one row-major matrix to another.
void copy_corner(const DevicePool& pool, double* to, std::int64_t to_width, const double* from,
                 std::int64_t from_width, const Shape& corner) {
  const std::int64_t cols = corner[1];
  for_each(pool, corner.elements(), [=] PORTABLE(std::int64_t i) {
    to[i / cols * to_width + i % cols] = from[i / cols * from_width + i % cols];
  });
}

/// The gradient, and all that lies like it, is padded with zeros to whole blocks.
class Formulas {
 public:
  explicit Formulas(Maker& maker)
      : maker_(maker),
        rows_{maker.size("rows"), maker.size("split_dim")},
        cols_{maker.size("cols"), maker.size("split_dim")},
        h_(rows_.side()),
        w_(cols_.side()),
        width_(cols_.blocks() * w_),
        shape_{rows_.size, cols_.size},
        a_shape_{rows_.blocks(), h_, h_},
        g_shape_(maker.choice("matrix_g") == "rank 4"
                     ? Shape{rows_.blocks(), cols_.blocks(), w_, w_}
                     : Shape{rows_.blocks() * cols_.blocks(), w_, w_}),
        a_(like_a({factor("matrix_a", a_shape_, h_)})),
        g_(like_g({factor("matrix_g", g_shape_, w_)})),
        x_(padded("gradient")) {}

  void forward() {
    if (maker_.c.asks_for("out")) expect_like_gradient("out", times_g(a_times(a_, x_), g_));
  }

  void backward() {
    const Case& c = maker_.c;
    const Matrices out_grad = padded("out_grad");
    if (c.asks_for("gradient_grad") || c.asks_for("matrix_a_grad")) {
      const Matrices through_g = times_g(out_grad, g_.transposed());
      if (c.asks_for("gradient_grad")) {
        expect_like_gradient("gradient_grad", a_times(a_.transposed(), through_g));
      }
      if (c.asks_for("matrix_a_grad")) {
        const Sums sums = maker_.expect("matrix_a_grad", a_shape_, kForm, cols_.size * w_);
        multiply(like_a(sums), through_g, x_.transposed(), h_, w_, h_);
      }
    }
    if (!c.asks_for("matrix_g_grad")) return;
    const Sums sums = maker_.expect("matrix_g_grad", g_shape_, kForm, h_ * h_);
    multiply(like_g(sums), a_times(a_, x_).transposed(), out_grad, w_, h_, w_);
  }

 private:
  static constexpr TermForm kForm{.roundings = 2};

  Matrices like_a(const Sums& sums) const { return {sums, h_, 1, h_ * h_, 0}; }
  Matrices like_g(const Sums& sums) const {
    return {sums, w_, 1, cols_.blocks() * w_ * w_, w_ * w_};
  }
  Matrices like_gradient(const Sums& sums) const { return {sums, width_, 1, h_ * width_, w_}; }
  std::int64_t padded_elements() const { return rows_.blocks() * h_ * width_; }

  double* factor(const std::string& name, const Shape& shape, std::int64_t side) {
    double* const values = maker_.values(name, shape);
    thin_out(maker_.pool, values, shape.elements() / side / side, side);
    return values;
  }

  Matrices padded(const std::string& name) {
    auto* const values = maker_.pool.filled<double>(padded_elements());
    copy_corner(maker_.pool, values, width_, maker_.values(name, shape_), cols_.size, shape_);
    return like_gradient({values});
  }

  Matrices multiply(const Matrices& result, const Matrices& left, const Matrices& right,
                    std::int64_t m, std::int64_t k, std::int64_t n) const {
    contract(maker_.pool, {{rows_.blocks(), cols_.blocks()}, m, k, n}, result, left, right);
    return result;
  }
  Matrices a_times(const Matrices& a, const Matrices& blocks) const {
    return multiply(like_gradient(maker_.sums(padded_elements(), 0)), a, blocks, h_, h_, w_);
  }
  Matrices times_g(const Matrices& blocks, const Matrices& g) const {
    return multiply(like_gradient(maker_.sums(padded_elements(), 0)), blocks, g, h_, w_, w_);
  }

  void expect_like_gradient(const std::string& name, const Matrices& whole) {
    const Sums sums = maker_.expect(name, shape_, kForm, h_ * w_);
    copy_corner(maker_.pool, sums.values, cols_.size, whole.sums.values, width_, shape_);
    copy_corner(maker_.pool, sums.magnitudes, cols_.size, whole.sums.magnitudes, width_, shape_);
  }

  Maker& maker_;
  Blocking rows_;
  Blocking cols_;
  std::int64_t h_;
  std::int64_t w_;
  std::int64_t width_;  ///< with its padding
  Shape shape_;
  Shape a_shape_;
  Shape g_shape_;
  Matrices a_;
  Matrices g_;
  Matrices x_;
};

}  // namespace

Made make(Pass pass, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  maker.made.attributes.set("split_dim", maker.size("split_dim"));
  Formulas formulas(maker);
  pass == Pass::forward ? formulas.forward() : formulas.backward();
  return std::move(maker.made);
}

}  // namespace backcheck::properties::thor
