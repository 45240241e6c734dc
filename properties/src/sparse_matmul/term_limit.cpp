#include "sparse_matmul/term_limit.hpp"

#include <map>

#include <backcheck/core/error.hpp>
#include <backcheck/harness/limits.hpp>
#include <backcheck/harness/sparse_argument.hpp>

namespace backcheck::properties::sparse_matmul {
namespace {

using harness::Coordinate;
using harness::SparseArgument;

/// A matrix, and the side along which it is summed.
struct Factor {
  std::string name;
  std::int64_t Coordinate::* inner;
};

void require_product(const harness::Case& c, const Factor& a, const Factor& b) {
  const std::int64_t most = harness::kCaseElements.given(c.input_elements());
  const auto entries = [&](const Factor& of) { return c.input(of.name + ".values").size(); };
  if (entries(a) == 0 || entries(b) <= most / entries(a)) return;

  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> partners;
  for (const Coordinate& entry : SparseArgument::read(c, a.name).entries) {
    ++partners[{entry.member, entry.*a.inner}];
  }
  std::int64_t terms = 0;
  for (const Coordinate& entry : SparseArgument::read(c, b.name).entries) {
    terms += partners[{entry.member, entry.*b.inner}];
  }
  if (terms <= most) return;
  throw InvalidArgument("the product of " + a.name + " and " + b.name + " has " +
                        std::to_string(terms) + " terms, past the limit of " +
                        std::to_string(most) + " for a case of this size");
}

}  // namespace

void require_terms_within_limit(const harness::Case& c) {
  require_product(c, {"x", &Coordinate::col}, {"y", &Coordinate::row});
  if (!c.inputs.contains("out_grad.values")) return;
  require_product(c, {"out_grad", &Coordinate::col}, {"y", &Coordinate::col});
  require_product(c, {"x", &Coordinate::row}, {"out_grad", &Coordinate::row});
}

}  // namespace backcheck::properties::sparse_matmul
