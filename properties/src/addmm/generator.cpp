#include <algorithm>

#include <backcheck/core/detail/checks.hpp>

#include "addmm/family.hpp"
#include "common/scales.hpp"

namespace backcheck::properties::addmm {
namespace {

/// Upper limits. Most cases are small, since those find most faults and cost least.
struct Scale {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t inner;
  std::int64_t cols;

  bool is_vast() const { return std::max({batch, rows, inner, cols}) == kVast; }
};

Scale draw_scale(const Draw& draw) {
  return in_turn<Scale>(draw, {12, 5, 5, 5},
                        {{108, {8, 18, 18, 18}},
                         {40, {4, 40, 40, 40}},
                         {8, {1, 136, 72, 72}},
                         {7, {2, 9, 1100, 9}},
                         {7, {2, 9, 9, 1100}},
                         {5, {1, 18, 264, 264}},
                         {14, {1, 1100, 24, 24}},
                         {4, {1, 9000, 16, 16}},
                         {1, {1, 2100, 136, 40}},
                         {1, {1, 2100, 40, 136}},
                         {1, {1, 1100, 136, 136}},
                         {4, {300, 3, 3, 3}},
                         {1, {1, kVast, 4, 4}},
                         {1, {1, 2, kVast, 2}},
                         {1, {1, 2, 2, kVast}},
                         {1, {kVast, 2, 2, 2}}});
}

Shape joined(const Shape& batch, std::int64_t rows, std::int64_t cols) {
  std::vector<std::int64_t> sizes(batch.begin(), batch.end());
  sizes.insert(sizes.end(), {rows, cols});
  return Shape(sizes);
}

ShapePair draw_batches(Draw& draw, const Where& where, std::int64_t most) {
  const auto fixed = where.draw_count(draw, "batch");
  if (!fixed && (most == 1 || (most < 100 && draw.percent(55)))) return {};
  if (fixed == 1) return {};
  ShapePair batches = fixed        ? draw_broadcast_to(draw, *fixed)
                      : most < 100 ? draw_broadcast(draw, most)
                                   : draw_broadcast_to(draw, draw_size(draw, most));
  if (draw.percent(35)) std::swap(batches.left, batches.right);
  return batches;
}

/// Often a bias; otherwise stretched along any of the axes, and with leading ones left off or not.
Shape draw_input_shape(Draw& draw, const Shape& out) {
  if (draw.percent(35)) return {out.end()[-1]};
  std::vector<std::int64_t> sizes(out.begin(), out.end());
  for (std::int64_t& size : sizes) size = draw.percent(40) ? 1 : size;
  return Shape(std::span(sizes).subspan(draw.percent(55) ? 0 : draw.between(0, out.rank())));
}

double draw_scalar(Draw& draw, const Where& where, std::string_view name, ValueClass values,
                   const Scale& scale) {
  if (const auto fixed = where.draw_real(draw, name)) return *fixed;
  if (draw.percent(30)) return 1;
  if (draw.percent(12) && !scale.is_vast()) return 0;
  // With a full mantissa in the scalar, a product of powers of two shows that it was rounded.
  if (aims_at_exactness(values) && draw.percent(85)) {
    return draw.one_of<double>({-1, 2, -2, 0.5, 4, 3, -0.25});
  }
  const double sign = draw.sign();
  if (draw.percent(18)) return sign * draw.one_of<double>({1e-12, 1e-6, 1e-3, 1 + 1e-6, 1e3, 1e6});
  const double any = sign * (0.1 + 3 * draw.uniform());
  // Only a scalar that every accumulator holds can give an exact result.
  return draw.percent(50) ? static_cast<double>(round_to(DType::float32, any)) : any;
}

/// A scalar of 0 switches its term off, so what that term would read may be anything.
void poison_unread(Draw& draw, Case& c, const std::string& scalar,
                   const std::vector<std::string>& operands) {
  if (c.attributes.real_or(scalar, 1) != 0 || draw.percent(50)) return;
  Tensor& unread = c.inputs.at(draw.one_of(operands));
  const Wide poison = draw.percent(70) ? NAN : HUGE_VALL;
  if (unread.size() > 0) unread.set(draw.below(unread.size()), poison);
}

struct Facts {
  Shape input{1, 1};
  Shape x{1, 1};
  Shape y{1, 1};
  Shape out{1, 1};
  double alpha = 1;
  double beta = 1;
};

Classes classes_of(const Facts& f) {
  const auto members = [](const Shape& shape) {
    return Shape(std::span(shape.begin(), shape.end() - 2)).elements();
  };
  const std::int64_t m = f.out.end()[-2];
  const std::int64_t k = f.x.end()[-1];
  const std::int64_t n = f.out.end()[-1];
  const std::int64_t batch = members(f.out);
  const bool keeps_cols = f.input.rank() > 0 && f.input.end()[-1] > 1;
  const bool keeps_rows = f.input.rank() > 1 && f.input.end()[-2] > 1;
  return {{"an empty out", f.out.elements() == 0},
          {"no inner axis", k == 0},
          {"alpha is 0", f.alpha == 0},
          {"beta is 0", f.beta == 0},
          {"unequal scalars other than 0 and 1",
           f.alpha != f.beta && f.alpha != 0 && f.alpha != 1 && f.beta != 0 && f.beta != 1},
          {"a scalar input", f.input.rank() == 0},
          {"input is a row", keeps_cols && f.input.elements() == n},
          {"input is a column", keeps_rows && f.input.elements() == m},
          {"input is a matrix", keeps_rows && keeps_cols},
          {"input is a batch", f.input.rank() > 2 && members(f.input) > 1},
          {"a batch", batch > 1},
          {"x stretched", members(f.x) < batch},
          {"y stretched", members(f.y) < batch},
          {"both stretched", members(f.x) < batch && members(f.y) < batch},
          {"over 65,535 members", batch > 65'535},
          {"tall and narrow", m > 1024 && std::min(k, n) > 0 && std::max(k, n) <= 128},
          {"over 65,535 rows", m > 65'535},
          {"over 1,024 terms in a forward sum", k > 1024},
          {"over 65,535 terms in a forward sum", k > 65'535},
          {"over 1,024 columns", n > 1024},
          {"over 65,535 columns", n > 65'535}};
}

}  // namespace

Classes all_classes() { return classes_of({}); }

Classes classify(const Case& c) {
  const AffineProduct p = product_of(Call::reading(c));
  return classes_of({p.input.shape, p.x.shape, p.y.shape, out_shape(p), p.alpha, p.beta});
}

Generated generate(Pass pass, Draw& draw, const Request& request) {
  const Where& where = request.where;
  const Scale scale = draw_scale(draw);
  const ShapePair batches = draw_batches(draw, where, scale.batch);
  const std::int64_t m = draw_rows(draw, where, "rows", scale.rows);
  const std::int64_t k = draw_cols(draw, where, "inner", scale.inner);
  const std::int64_t n = draw_cols(draw, where, "cols", scale.cols);
  const Shape out = joined(detail::broadcast(batches.left, batches.right).value_or(Shape()), m, n);
  const ValueClass values = draw_values_for(draw, request.dtype, scale.is_vast());
  const Facts facts{draw_input_shape(draw, out),
                    joined(batches.left, m, k),
                    joined(batches.right, k, n),
                    out,
                    draw_scalar(draw, where, "alpha", values, scale),
                    draw_scalar(draw, where, "beta", values, scale)};

  Generated generated{{request.dtype, {}, {{"alpha", facts.alpha}, {"beta", facts.beta}}, {"out"}}};
  std::vector<std::pair<std::string, Shape>> operands{
      {"input", facts.input}, {"x", facts.x}, {"y", facts.y}};
  if (pass == Pass::backward) {
    operands.emplace_back("out_grad", out);
    generated.c.outputs = {"input_grad", "x_grad", "y_grad"};
    if (!scale.is_vast()) generated.c.outputs = draw_outputs(draw, generated.c.outputs);
  }
  draw_operands(draw, operands, values, generated);
  poison_unread(draw, generated.c, "alpha", {"x", "y"});
  poison_unread(draw, generated.c, "beta", {pass == Pass::forward ? "input" : "out_grad"});
  add_reached(generated, classes_of(facts));
  return generated;
}

}  // namespace backcheck::properties::addmm
