// The tensors of a recipe of addmm, and its expected results.
#include "addmm/recipes.hpp"
#include "common/maker.cuh"

namespace backcheck::properties::addmm {
namespace {

using Members = std::array<std::int64_t, 2>;

/// One of the tensors, with a size of 1 along each axis that it is stretched on.
struct Operand {
  Members members;
  std::int64_t rows;
  std::int64_t cols;

  Shape shape(int rank) const {
    const std::array sizes{members[0], members[1], rows, cols};
    return Shape(std::span(sizes).last(rank));
  }

  Matrices over(const Sums& sums) const {
    const std::int64_t matrix = rows * cols;
    return {sums, rows > 1 ? cols : 0, cols > 1 ? 1 : 0, members[0] > 1 ? members[1] * matrix : 0,
            members[1] > 1 ? matrix : 0};
  }
};

struct Layout {
  Operand input, x, y, out;
  int input_rank, x_rank, y_rank, rank;

  explicit Layout(const Maker& maker) {
    const std::int64_t batch = maker.size("batch");
    const std::string& who = maker.choice("members");
    const bool has_two_axes = batch > 1 && (who == "crossed" || who == "nested");
    const Members all = has_two_axes ? factors_of_size(batch) : Members{1, batch};
    rank = has_two_axes ? 4 : batch > 1 ? 3 : 2;
    x_rank = who == "y" ? 2 : rank;
    y_rank = who == "x" ? 2 : who == "crossed" ? std::min(rank, 3) : rank;
    out = {all, maker.size("rows"), maker.size("cols")};
    x = {who == "y"         ? Members{1, 1}
         : who == "crossed" ? Members{all[0], 1}
                            : all,
         out.rows, maker.size("inner")};
    y = {who == "x"         ? Members{1, 1}
         : who == "crossed" ? Members{1, all[1]}
         : who == "nested"  ? Members{all[0], 1}
                            : all,
         x.cols, out.cols};

    const std::string& form = maker.choice("input");
    input = {form == "whole" ? all : Members{1, 1},
             form == "row" || form == "scalar" ? 1 : out.rows,
             form == "column" || form == "scalar" ? 1 : out.cols};
    input_rank = form == "whole" ? rank : form == "scalar" ? 0 : form == "row" ? 1 : 2;
  }
};

/// Where an element of `out` lies in a tensor that is broadcast to it.
struct Broadcast {
  Operand out;
  Matrices of;

  PORTABLE std::int64_t operator()(std::int64_t i) const {
    const std::int64_t row = i / out.cols;
    const std::int64_t member = row / out.rows;
    return i % out.cols * of.col_stride + row % out.rows * of.row_stride +
           member % out.members[1] * of.inner_stride + member / out.members[1] * of.outer_stride;
  }
};

TermForm form_with(std::initializer_list<double> scalars, int products) {
  TermForm form{.roundings = products + 1};
  for (const double scalar : scalars) {
    if (scalar == 0) continue;
    while (form.quantum > 0 && std::fmod(scalar, form.quantum) != 0) form.quantum /= 2;
    form.least_scalar = std::min(form.least_scalar, std::abs(scalar));
    form.most_scalar = std::max(form.most_scalar, std::abs(scalar));
    // The contract applies it in the accumulator's type.
    if (static_cast<float>(scalar) != scalar) form.roundings = products + 2;
  }
  return form;
}

}  // namespace

Made make(Pass pass, const Case& c, DevicePool& pool) {
  Maker maker(c, pool);
  const Layout layout(maker);
  const double alpha = c.attributes.real_or("alpha", 1);
  const double beta = c.attributes.real_or("beta", 1);
  const Shape input_shape = layout.input.shape(layout.input_rank);
  const Shape x_shape = layout.x.shape(layout.x_rank);
  const Shape y_shape = layout.y.shape(layout.y_rank);
  const Shape out_shape = layout.out.shape(layout.rank);
  const double* const input = maker.values("input", input_shape);
  const Matrices x = layout.x.over({maker.values("x", x_shape)});
  const Matrices y = layout.y.over({maker.values("y", y_shape)});
  const Broadcast in_input{layout.out, layout.input.over({})};
  const Members members = layout.out.members;
  const std::int64_t m = layout.out.rows;
  const std::int64_t k = layout.x.cols;
  const std::int64_t n = layout.out.cols;
  const std::int64_t elements = out_shape.elements();

  if (c.asks_for("out")) {
    const Sums out = maker.expect("out", out_shape, form_with({alpha, beta}, 1), k + 1);
    for_each(pool, elements, [=] PORTABLE(std::int64_t i) {
      out.values[i] = beta * input[in_input(i)];
      out.magnitudes[i] = fabs(out.values[i]);
    });
    contract(pool, {members, m, k, n, alpha}, layout.out.over(out), x, y);
  }
  if (pass == Pass::forward) return std::move(maker.made);

  double* const cotangent = maker.values("out_grad", out_shape);
  const Matrices out_grad = layout.out.over({cotangent});
  if (c.asks_for("input_grad")) {
    const Sums sums = maker.expect("input_grad", input_shape, form_with({beta}, 0),
                                   elements / input_shape.elements());
    add_terms(pool, sums, elements,
              [=] PORTABLE(std::int64_t i) { return Term::of(in_input(i), beta * cotangent[i]); });
  }
  if (c.asks_for("x_grad")) {
    const Sums sums =
        maker.expect("x_grad", x_shape, form_with({alpha}, 1), elements * k / x_shape.elements());
    contract(pool, {members, m, n, k, alpha}, layout.x.over(sums), out_grad, y.transposed());
  }
  if (c.asks_for("y_grad")) {
    const Sums sums =
        maker.expect("y_grad", y_shape, form_with({alpha}, 1), elements * k / y_shape.elements());
    contract(pool, {members, k, m, n, alpha}, layout.y.over(sums), x.transposed(), out_grad);
  }
  return std::move(maker.made);
}

}  // namespace backcheck::properties::addmm
