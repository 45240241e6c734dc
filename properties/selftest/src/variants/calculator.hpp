// Emulates a kernel's arithmetic in doubles, which hold every result before it is rounded.
#pragma once

#include <random>

#include "variants/variants.hpp"

namespace backcheck::selftest {

/// A view of doubles.
struct Matrix {
  const double* data;
  std::int64_t rows, cols, row_step, col_step = 1;

  double operator()(std::int64_t i, std::int64_t j) const {
    return data[i * row_step + j * col_step];
  }
  Matrix transposed() const { return {data, cols, rows, col_step, row_step}; }
  /// A member of a batch of this shape. A single matrix is every member.
  static Matrix member(const std::vector<double>& values, const Shape& shape, std::int64_t member);
};

class Calculator {
 public:
  Calculator(const Style& style, DType storage);

  Grouping grouping() const { return grouping_; }
  const Arithmetic& arithmetic() const { return arithmetic_; }

  /// To the accumulator's type.
  double rounded(double value) const;
  double stored(double value) const;
  /// Rounded to the type of intermediates, if there is one.
  double intermediate(double value) const;
  double add(double a, double b) const { return rounded(rounded(a) + rounded(b)); }
  double times(double a, double b) const { return rounded(rounded(a) * rounded(b)); }
  double over(double a, double b) const { return rounded(rounded(a) / rounded(b)); }
  /// A count is not rounded, since it may be past the accumulator's range.
  double shared(double value, std::int64_t count) const;

  /// As a product of a sum takes it.
  double operand(double value) const;
  std::vector<double> operands(const Tensor& tensor) const;

  /// Adds a times b to the open sum.
  void term(double a, double b = 1) { terms_.push_back({operand(a), operand(b)}); }
  /// Adds those of element (i, j) of a b, whose values are operands already.
  void terms(const Matrix& a, const Matrix& b, std::int64_t i, std::int64_t j);
  /// Closes the open sum.
  double sum();

 private:
  struct Term {
    double a, b;
  };

  void shuffle();
  template <class Real>
  double natively(std::span<const Term> terms) const;
  double in_sequence(std::span<const Term> terms) const;
  double in_pairs(std::span<const Term> terms) const;
  double on_tensor_cores(std::span<const Term> block, double sum) const;

  Order order_;
  bool fma_;
  Grouping grouping_;
  DType storage_;
  Arithmetic arithmetic_;
  int least_exponent_;  ///< of the storage type
  double least_;        ///< anything smaller is flushed
  std::minstd_rand random_;
  std::vector<Term> terms_;
  std::vector<Term> unshuffled_;
  Positions permutation_;  ///< serves all the sums of its length in a row
};

// Each overwrites the outputs that are there.
void plain_send_ue_recv(const Case& c, Calculator& calculator, Tensors& outputs);
void plain_send_ue_recv_grad(const Case& c, Calculator& calculator, Tensors& outputs);
void plain_sparse_matmul(const Case& c, Calculator& calculator, Tensors& outputs);
void plain_addmm(const Case& c, Calculator& calculator, Tensors& outputs);
void plain_thor(const Case& c, Calculator& calculator, Tensors& outputs);
void plain_cvm(const Case& c, Calculator& calculator, Tensors& outputs);

}  // namespace backcheck::selftest
