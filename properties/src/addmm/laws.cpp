#include <backcheck/harness/common_laws.hpp>
#include <backcheck/reference/views.hpp>

#include "addmm/family.hpp"

namespace backcheck::properties::addmm {
namespace {

/// Broadcasting is expanding the operands first, and summing their gradients afterwards.
std::optional<Relation> expand_operands(const Case& c, Draw& /*draw*/) {
  const Shape out = out_shape(product_of(Call::reading(c)));
  const std::int64_t inner = c.input("x").shape().end()[-1];
  const ByName<Shape> expanded{{"input", out},
                               {"x", out.with_size(out.rank() - 1, inner)},
                               {"y", out.with_size(out.rank() - 2, inner)}};
  Relation relation{{c}, {}};
  ByName<std::vector<std::int64_t>> targets;
  for (const auto& [name, shape] : expanded) {
    const reference::Indices sources = reference::broadcast_positions(c.input(name).shape(), shape);
    targets[name + "_grad"].assign(sources.begin(), sources.end());
    relation.variants[0].inputs[name] = c.input(name).gather(targets[name + "_grad"], shape);
  }
  if (relation.variants[0] == c) return std::nullopt;
  for (const std::string& output : c.outputs) {
    relation.terms.push_back({0, output, 1, targets[output]});
  }
  return relation;
}

}  // namespace

std::vector<Law> laws(Pass pass) {
  std::vector<Law> all{{"broadcasting", expand_operands}};
  if (pass == Pass::backward) all.insert(all.end(), {subset_law(), linearity_law("out_grad")});
  return all;
}

}  // namespace backcheck::properties::addmm
