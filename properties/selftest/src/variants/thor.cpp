#include <array>

#include "thor/blocking.hpp"
#include "variants/calculator.hpp"

namespace backcheck::selftest {
namespace {

using properties::thor::Blocking;
using Chain = std::array<Matrix, 3>;

class Thor {
 public:
  Thor(const Case& c, Calculator& calculator)
      : c_(calculator),
        rows_{c.input("gradient").shape()[0],
              c.attributes.integer_if_present("split_dim").value_or(1)},
        cols_{c.input("gradient").shape()[1], rows_.split_dim},
        a_(c_.operands(c.input("matrix_a"))),
        x_(c_.operands(c.input("gradient"))),
        g_(c_.operands(c.input("matrix_g"))),
        out_grad_(c.inputs.contains("out_grad") ? c_.operands(c.input("out_grad")) : x_),
        from_the_right_(c_.grouping() >= Grouping::factors_first),
        stores_product_(size_of(c.dtype) == 2 &&
                        (c_.arithmetic().tensor_cores || c_.grouping() == Grouping::reciprocals ||
                         c_.grouping() == Grouping::factors_first)) {}

  /// What meets only padding is already 0.
  void compute(const std::string& output, Tensor& result) {
    const std::int64_t h = rows_.side();
    const std::int64_t w = cols_.side();
    for (std::int64_t i = 0; i < rows_.blocks(); ++i) {
      const std::int64_t height = std::min(h, rows_.size - i * h);
      const Matrix a{a_.data() + i * h * h, height, height, h};
      std::vector<Chain> along_the_row;
      for (std::int64_t j = 0; j < cols_.blocks(); ++j) {
        const std::int64_t width = std::min(w, cols_.size - j * w);
        const std::int64_t start = i * h * cols_.size + j * w;
        const std::int64_t g_start = (i * cols_.blocks() + j) * w * w;
        const Matrix x{x_.data() + start, height, width, cols_.size};
        const Matrix d{out_grad_.data() + start, height, width, cols_.size};
        const Matrix g{g_.data() + g_start, width, width, w};
        if (output == "out") {
          sum({{a, x, g}}, result, start, cols_.size);
        } else if (output == "gradient_grad") {
          sum({{a.transposed(), d, g.transposed()}}, result, start, cols_.size);
        } else if (output == "matrix_g_grad") {
          sum({{x.transposed(), a.transposed(), d}}, result, g_start, w);
        } else {
          along_the_row.push_back({d, g.transposed(), x.transposed()});
        }
      }
      if (!along_the_row.empty()) sum(along_the_row, result, i * h * h, h);
    }
  }

 private:
  std::vector<double> product(const Matrix& a, const Matrix& b) {
    std::vector<double> values(a.rows * b.cols);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      c_.terms(a, b, i / b.cols, i % b.cols);
      values[i] = c_.operand(stores_product_ ? c_.stored(c_.sum()) : c_.sum());
    }
    return values;
  }

  /// Writes the sum of these products of three, as rows `step` apart from `start`.
  void sum(const std::vector<Chain>& chains, Tensor& result, std::int64_t start,
           std::int64_t step) {
    std::vector<std::vector<double>> products;
    std::vector<std::pair<Matrix, Matrix>> pairs;
    for (const auto& [first, middle, last] : chains) {
      const double* data =
          products.emplace_back(from_the_right_ ? product(middle, last) : product(first, middle))
              .data();
      pairs.push_back(from_the_right_
                          ? std::pair(first, Matrix{data, middle.rows, last.cols, last.cols})
                          : std::pair(Matrix{data, first.rows, middle.cols, middle.cols}, last));
    }
    for (std::int64_t i = 0; i < pairs.front().first.rows; ++i) {
      for (std::int64_t j = 0; j < pairs.front().second.cols; ++j) {
        for (const auto& [left, right] : pairs) c_.terms(left, right, i, j);
        result.set(start + i * step + j, c_.sum());
      }
    }
  }

  Calculator& c_;
  Blocking rows_, cols_;
  std::vector<double> a_, x_, g_, out_grad_;
  bool from_the_right_, stores_product_;
};

}  // namespace

void plain_thor(const Case& c, Calculator& calculator, Tensors& outputs) {
  Thor thor(c, calculator);
  for (auto& [name, result] : outputs) thor.compute(name, result);
}

}  // namespace backcheck::selftest
