#include <backcheck/harness/common_laws.hpp>
#include <backcheck/reference/views.hpp>

#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

/// Does not hold for `first` under min and max, where the order of edges decides a tie.
std::optional<Relation> permute_edges(const Case& c, Draw& draw) {
  const ReduceOp reduce_op = messages_of(c).reduce_op;
  const bool selects = reduce_op == ReduceOp::min || reduce_op == ReduceOp::max;
  if (selects && c.attributes.contains("ties") && c.attributes.text("ties") == "first") {
    return std::nullopt;
  }
  const std::vector<std::int64_t> order = draw.permutation(c.input("src_index").size());
  Relation relation{{c}, {}};
  for (const char* name : {"src_index", "dst_index", "y"}) {
    if (c.inputs.contains(name)) relation.variants[0].inputs[name] = c.input(name).take(0, order);
  }
  for (const std::string& output : c.outputs) {
    Relation::Term& term = relation.terms.emplace_back(Relation::Term{0, output});
    if (output != "y_grad") continue;
    const std::int64_t width = c.input("y").shape().row().elements();
    for (const std::int64_t edge : order) {
      for (std::int64_t f = 0; f < width; ++f) term.targets.push_back(edge * width + f);
    }
  }
  return relation;
}

/// For each element of `tensor` expanded to `features`, the element that it copies.
std::vector<std::int64_t> expansion(const Tensor& tensor, const Shape& features) {
  const Shape row = tensor.shape().row();
  const reference::Indices columns = reference::broadcast_positions(row, features);
  std::vector<std::int64_t> sources;
  for (std::int64_t r = 0; r < tensor.shape()[0]; ++r) {
    for (const std::int64_t column : columns) sources.push_back(r * row.elements() + column);
  }
  return sources;
}

/// Broadcasting is expanding the operands first, and summing their gradients afterwards.
std::optional<Relation> expand_operands(const Case& c, Draw& /*draw*/) {
  if (!c.inputs.contains("y") || c.input("x").shape().row() == c.input("y").shape().row()) {
    return std::nullopt;
  }
  const Shape features = out_shape(messages_of(c)).row();
  Relation relation{{c}, {}};
  ByName<std::vector<std::int64_t>> targets;
  for (const std::string name : {"x", "y"}) {
    const Tensor& tensor = c.input(name);
    const auto& sources = targets[name + "_grad"] = expansion(tensor, features);
    relation.variants[0].inputs[name] = tensor.gather(sources, features.stacked(tensor.shape()[0]));
  }
  for (const std::string& output : c.outputs)
    relation.terms.push_back({0, output, 1, targets[output]});
  return relation;
}

/// An integer mean rounds each term toward zero, which is not linear.
bool is_linear(const Case& c) {
  return !is_integer(c.dtype) || c.attributes.text("reduce_op") != "mean";
}

}  // namespace

std::vector<Law> laws(Pass pass) {
  std::vector<Law> all{{"edge order", permute_edges}, {"broadcasting", expand_operands}};
  if (pass == Pass::forward) {
    all.push_back(subset_law({"out"}));
  } else {
    all.insert(all.end(), {subset_law(), linearity_law("out_grad", is_linear)});
  }
  return all;
}

}  // namespace backcheck::properties::message_passing
