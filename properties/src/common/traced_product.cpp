// Each field of a traced sum of products is a reduction of its own. Laid out field by field, the
// sums vectorise, and the extremes are mostly reached within a few terms.
#include "common/traced_product.hpp"

namespace backcheck::properties {
namespace {

using harness::TermFacts;
using harness::Traced;
using reference::Index;
using reference::Rows;

/// The rows of a left factor, or the columns of a right one.
template <class Real>
struct Lines {
  Rows<Real> value, magnitude, reach, least, slack;
  Rows<int> last_bit;
  Rows<std::uint16_t> facts;
  Eigen::ArrayXi finest_bit;
  std::vector<unsigned> all_facts;
  bool has_slack = false;
  bool is_uniform = true;  ///< in its terms and roundings, as a product of inputs is

  Lines(const Rows<Traced<Real>>& matrix, bool by_column) {
    const Index count = by_column ? matrix.cols() : matrix.rows();
    const Index length = matrix.size() / count;
    for (Rows<Real>* field : {&value, &magnitude, &reach, &least, &slack})
      field->resize(count, length);
    last_bit.resize(count, length);
    facts.resize(count, length);
    all_facts.resize(count);
    for (Index i = 0; i < count; ++i) {
      for (Index k = 0; k < length; ++k) {
        const Traced<Real>& t = by_column ? matrix(k, i) : matrix(i, k);
        value(i, k) = t.value;
        magnitude(i, k) = t.magnitude;
        reach(i, k) = t.reach;
        least(i, k) = t.least;
        slack(i, k) = t.slack;
        last_bit(i, k) = t.last_bit;
        all_facts[i] |= facts(i, k) = t.facts;
        has_slack |= t.slack != 0;
        is_uniform &= t.terms == matrix(0, 0).terms && t.roundings == matrix(0, 0).roundings;
      }
    }
    finest_bit = last_bit.rowwise().minCoeff();
  }
};

unsigned product_facts(unsigned a, unsigned b) {
  constexpr unsigned kClasses = TermFacts::kClasses;
  return harness::kProductFacts[a & kClasses][b & kClasses];
}

template <class Real>
void reduce(const Lines<Real>& a, Index i, const Lines<Real>& b, Index j, Traced<Real>& sum) {
  const auto dot = [&](const Rows<Real>& left, const Rows<Real>& right) {
    return (left.row(i) * right.row(j)).sum();
  };
  sum.value = dot(a.value, b.value);
  sum.magnitude = dot(a.magnitude, b.magnitude);
  sum.reach = dot(a.reach, b.reach);
  sum.least = (a.least.row(i) * b.least.row(j)).minCoeff();
  if (a.has_slack || b.has_slack) {
    sum.slack = (a.slack.row(i) * (b.value.row(j).abs() + b.slack.row(j)) +
                 b.slack.row(j) * a.value.row(i).abs())
                    .sum();
  }
  const Index length = a.value.cols();
  const int finest = a.finest_bit[i] + b.finest_bit[j];
  for (Index k = 0; k < length && sum.last_bit > finest; ++k) {
    sum.last_bit = std::min(sum.last_bit, a.last_bit(i, k) + b.last_bit(j, k));
  }
  const unsigned possible = product_facts(a.all_facts[i], b.all_facts[j]);
  unsigned facts = (a.all_facts[i] | b.all_facts[j]) & (~TermFacts::kClasses | TermFacts::kZero);
  for (Index k = 0; k < length && (possible & ~facts) != 0; ++k) {
    facts |= product_facts(a.facts(i, k), b.facts(j, k));
  }
  sum.facts = facts;
}

}  // namespace

template <std::floating_point Real>
Rows<Traced<Real>> quick_product(const Rows<Traced<Real>>& a, const Rows<Traced<Real>>& b) {
  constexpr Index kLeastSide = 6;  // below it, laying the fields out costs more than it saves
  if (std::min({a.rows(), a.cols(), b.cols()}) < kLeastSide) return reference::product(a, b);
  const Lines<Real> rows(a, false);
  const Lines<Real> columns(b, true);
  if (!rows.is_uniform || !columns.is_uniform) return reference::product(a, b);

  Traced<Real> blank;
  blank.terms = static_cast<double>(a.cols()) * a(0, 0).terms * b(0, 0).terms;
  blank.roundings = a(0, 0).roundings + b(0, 0).roundings + 1;
  Rows<Traced<Real>> c = Rows<Traced<Real>>::Constant(a.rows(), b.cols(), blank);
  for (Index i = 0; i < c.rows(); ++i) {
    for (Index j = 0; j < c.cols(); ++j) reduce(rows, i, columns, j, c(i, j));
  }
  return c;
}

template Rows<Traced<double>> quick_product(const Rows<Traced<double>>&,
                                            const Rows<Traced<double>>&);
template Rows<Traced<harness::Wide>> quick_product(const Rows<Traced<harness::Wide>>&,
                                                   const Rows<Traced<harness::Wide>>&);

}  // namespace backcheck::properties
