// Each output is a product of two operands, and which of them are sparse picks the loop.
#include <algorithm>

#include <backcheck/harness/sparse_argument.hpp>

#include "variants/calculator.hpp"

namespace backcheck::selftest {
namespace {

struct Entry {
  Coordinate at;
  double value;
};

struct Operand {
  bool is_sparse;
  bool is_transposed;
  Shape shape;
  std::vector<double> values;
  std::vector<Coordinate> coordinates;

  Operand(const Case& c, const std::string& name, bool transposed, const Calculator& calculator)
      : is_sparse(!c.inputs.contains(name)),
        is_transposed(transposed),
        shape(is_sparse ? c.attributes.shape(name + ".shape") : c.input(name).shape()),
        values(calculator.operands(c.input(values_name(c.inputs, name)))) {
    if (is_sparse) coordinates = SparseArgument::read(c, name).entries;
  }

  Matrix member(std::int64_t b) const {
    const Matrix matrix = Matrix::member(values, shape, b);
    return is_transposed ? matrix.transposed() : matrix;
  }

  /// Sorted by `key`, and otherwise as they are stored.
  std::vector<Entry> entries(std::int64_t (*key)(const Coordinate&)) const {
    std::vector<Entry> all;
    all.reserve(values.size());
    for (const auto& [b, i, j] : coordinates) {
      all.push_back({{b, is_transposed ? j : i, is_transposed ? i : j}, values[all.size()]});
    }
    std::ranges::stable_sort(all, {}, [&](const Entry& entry) { return key(entry.at); });
    return all;
  }
};

std::int64_t row_alone(const Coordinate& at) { return at.row; }
std::int64_t member_and_row(const Coordinate& at) { return at.member << 32 | at.row; }

/// Rows that no entry meets are already 0. A 2-D result is the sum over the members.
void sparse_times_dense(const Operand& a, const Operand& b, Calculator& calculator, Tensor& result,
                        bool stores_transposed) {
  const bool is_shared = result.shape().rank() == 2;
  const auto key = is_shared ? row_alone : member_and_row;
  const std::vector<Entry> entries = a.entries(key);
  const std::int64_t rows = result.shape().end()[-2];
  const std::int64_t cols = result.shape().end()[-1];
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last = std::find_if(first, entries.end(),
                                   [&](const Entry& e) { return key(e.at) != key(first->at); });
    const std::int64_t start = is_shared ? 0 : first->at.member * rows * cols;
    const std::int64_t i = first->at.row;
    for (std::int64_t j = 0; j < (stores_transposed ? rows : cols); ++j) {
      for (const auto& [at, value] : std::span(first, last)) {
        calculator.term(value, b.member(at.member)(at.col, j));
      }
      result.set(start + (stores_transposed ? j * cols + i : i * cols + j), calculator.sum());
    }
    first = last;
  }
}

void product_at(const std::vector<Coordinate>& pattern, const Operand& a, const Operand& b,
                Calculator& calculator, Tensor& result) {
  for (std::int64_t e = 0; e < result.size(); ++e) {
    const auto [member, i, j] = pattern[e];
    calculator.terms(a.member(member), b.member(member), i, j);
    result.set(e, calculator.sum());
  }
}

/// Sorted, and without repeats.
std::vector<Entry> sparse_times_sparse(const Operand& a, const Operand& b, Calculator& calculator) {
  struct Term {
    std::int64_t col;
    double a, b;
  };
  const std::vector<Entry> lefts = a.entries(member_and_row);
  const std::vector<Entry> rights = b.entries(member_and_row);
  std::vector<Entry> product;
  std::vector<Term> row;
  for (std::size_t e = 0; e < lefts.size(); ++e) {
    const auto& [at, value] = lefts[e];
    for (const Entry& right :
         std::ranges::equal_range(rights, member_and_row({at.member, at.col}), {},
                                  [](const Entry& entry) { return member_and_row(entry.at); })) {
      row.push_back({right.at.col, value, right.value});
    }
    if (e + 1 < lefts.size() && member_and_row(lefts[e + 1].at) == member_and_row(at)) continue;
    std::ranges::sort(row, {}, &Term::col);
    for (std::size_t t = 0; t < row.size(); ++t) {
      calculator.term(row[t].a, row[t].b);
      if (t + 1 < row.size() && row[t + 1].col == row[t].col) continue;
      product.push_back({{at.member, at.row, row[t].col}, calculator.sum()});
    }
    row.clear();
  }
  return product;
}

/// `pattern` names the argument at whose entries a sparse result lies, unless it is a full one.
void compute(const Case& c, Operand a, Operand b, const std::string& pattern,
             Calculator& calculator, Tensor& result) {
  if (!a.is_sparse && !b.is_sparse) {
    return product_at(SparseArgument::read(c, pattern).entries, a, b, calculator, result);
  }
  if (!b.is_sparse) return sparse_times_dense(a, b, calculator, result, false);
  if (!a.is_sparse) {
    a.is_transposed = !a.is_transposed;
    b.is_transposed = !b.is_transposed;
    return sparse_times_dense(b, a, calculator, result, true);
  }
  const std::vector<Entry> full = sparse_times_sparse(a, b, calculator);
  if (!c.attributes.contains("pattern") || c.attributes.text("pattern") == "full") {
    for (std::int64_t e = 0; e < result.size(); ++e) result.set(e, full.at(e).value);
    return;
  }
  std::int64_t e = 0;
  for (const Coordinate& at : SparseArgument::read(c, pattern).entries) {
    const auto found = std::ranges::lower_bound(full, at, {}, &Entry::at);
    result.set(e++, found != full.end() && found->at == at ? found->value : 0);
  }
}

}  // namespace

void plain_sparse_matmul(const Case& c, Calculator& calculator, Tensors& outputs) {
  const auto plain = [&](const char* name) { return Operand(c, name, false, calculator); };
  const auto transposed = [&](const char* name) { return Operand(c, name, true, calculator); };
  for (const std::string& output : c.outputs) {
    Tensor& result = outputs.at(values_name(outputs, output));
    if (output == "out") {
      compute(c, plain("x"), plain("y"), "mask", calculator, result);
    } else if (output == "x_grad") {
      compute(c, plain("out_grad"), transposed("y"), "x", calculator, result);
    } else {
      compute(c, transposed("x"), plain("out_grad"), "y", calculator, result);
    }
  }
}

}  // namespace backcheck::selftest
