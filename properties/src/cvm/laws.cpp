#include "cvm/family.hpp"

namespace backcheck::properties::cvm {
namespace {

/// Rows are independent, so permuting them permutes the result.
std::optional<Relation> permute_rows(const Case& c, Draw& draw) {
  const Tensor& x = c.input("x");
  const std::vector<std::int64_t> order = draw.permutation(x.shape()[0]);
  Relation relation{{c}, {{0, "out"}}};
  relation.variants[0].inputs["x"] = x.take(0, order);
  const std::int64_t width = cvm_out_shape(x.view(), uses_cvm(c.attributes))[1];
  for (const std::int64_t row : order) {
    for (std::int64_t j = 0; j < width; ++j) relation.terms[0].targets.push_back(row * width + j);
  }
  return relation;
}

/// A `lod` stands for repeating each row of `cvm` along its sequence.
std::optional<Relation> expand_sequences(const Case& c, Draw& /*draw*/) {
  if (!c.inputs.contains("lod")) return std::nullopt;
  const std::vector<std::int64_t> lod = c.input("lod").indices();
  std::vector<std::int64_t> sequence_of_row;
  for (std::int64_t s = 0; s + 1 < std::ssize(lod); ++s) sequence_of_row.resize(lod[s + 1], s);
  Relation relation{{c}, {{0, "x_grad"}}};
  relation.variants[0].inputs.erase("lod");
  relation.variants[0].inputs["cvm"] = c.input("cvm").take(0, sequence_of_row);
  return relation;
}

}  // namespace

std::vector<Law> laws(Pass pass) {
  return {pass == Pass::forward ? Law{"row order", permute_rows}
                                : Law{"sequences", expand_sequences}};
}

}  // namespace backcheck::properties::cvm
