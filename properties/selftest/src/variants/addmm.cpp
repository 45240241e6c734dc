#include <backcheck/core/detail/checks.hpp>

#include "variants/calculator.hpp"

namespace backcheck::selftest {
namespace {

/// An input, as each member of `out` sees it.
struct Operand {
  Shape shape;
  std::vector<double> values;
  Positions members;
  bool is_transposed = false;

  Operand(const Tensor& tensor, const Shape& batch, bool transposed, const Calculator& calculator)
      : shape(tensor.shape()),
        values(calculator.operands(tensor)),
        members(sources_of(members_of(shape), batch)),
        is_transposed(transposed) {}

  Matrix operator[](std::int64_t b) const {
    const Matrix matrix = Matrix::member(values, shape, members[b]);
    return is_transposed ? matrix.transposed() : matrix;
  }
};

class Addmm {
 public:
  Addmm(const Case& c, Calculator& calculator)
      : case_(c),
        c_(calculator),
        alpha_(c.attributes.real_or("alpha", 1)),
        beta_(c.attributes.real_or("beta", 1)),
        batch_(detail::broadcast(members_of(c.input("x").shape()), members_of(c.input("y").shape()))
                   .value_or(Shape())),
        // Tensor cores take their operands as they are stored.
        scales_first_(c_.grouping() == Grouping::factors_first && !c_.arithmetic().tensor_cores) {}

  void compute(const std::string& output, Tensor& result) {
    if (output == "input_grad") return input_grad(result);
    std::vector<double> values;
    if (output == "x_grad") {
      values = product(operand("out_grad"), operand("y", true), result.shape());
    } else if (output == "y_grad") {
      values = product(operand("x", true), operand("out_grad"), result.shape());
    } else {
      values = product(operand("x"), operand("y"), result.shape());
      add_input(result.shape(), values);
    }
    for (std::int64_t i = 0; i < result.size(); ++i) result.set(i, values[i]);
  }

 private:
  Operand operand(const char* name, bool transposed = false) const {
    return {case_.input(name), batch_, transposed, c_};
  }

  /// alpha a b, summed over the members that the result is stretched along.
  std::vector<double> product(Operand a, const Operand& b, const Shape& shape) {
    std::vector<double> values(shape.elements());
    if (alpha_ == 0 || batch_.elements() == 0 || a[0].cols == 0) return values;
    for (double& value : a.values) {
      if (scales_first_) value = c_.intermediate(c_.times(alpha_, value));
    }
    const Shape members = members_of(shape);
    auto next = values.begin();
    for (const Positions& summed : grouped(sources_of(members, batch_), members.elements())) {
      for (std::int64_t i = 0; i < shape.end()[-2]; ++i) {
        for (std::int64_t j = 0; j < shape.end()[-1]; ++j) {
          for (const std::int64_t member : summed) c_.terms(a[member], b[member], i, j);
          *next++ = scales_first_ ? c_.sum() : c_.times(alpha_, c_.intermediate(c_.sum()));
        }
      }
    }
    return values;
  }

  void add_input(const Shape& shape, std::vector<double>& values) const {
    if (beta_ == 0) return;
    const std::vector<double> input = values_of(case_.input("input"));
    const Positions sources = sources_of(case_.input("input").shape(), shape);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = c_.add(values[i], c_.intermediate(c_.times(beta_, input[sources[i]])));
    }
  }

  void input_grad(Tensor& result) {
    const Tensor& out_grad = case_.input("out_grad");
    if (beta_ == 0 || out_grad.size() == 0) return;
    const std::vector<double> values = values_of(out_grad);
    std::int64_t at = 0;
    for (const Positions& summed :
         grouped(sources_of(result.shape(), out_grad.shape()), result.size())) {
      for (const std::int64_t i : summed) c_.term(values[i], scales_first_ ? beta_ : 1);
      result.set(at++, scales_first_ ? c_.sum() : c_.times(beta_, c_.intermediate(c_.sum())));
    }
  }

  const Case& case_;
  Calculator& c_;
  double alpha_, beta_;
  Shape batch_;
  bool scales_first_;
};

}  // namespace

void plain_addmm(const Case& c, Calculator& calculator, Tensors& outputs) {
  Addmm addmm(c, calculator);
  for (auto& [name, result] : outputs) addmm.compute(name, result);
}

}  // namespace backcheck::selftest
