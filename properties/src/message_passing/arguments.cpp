#include <utility>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/sparse_argument.hpp>

#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {
namespace {

void add_saved_values(Case& c, ReduceOp reduce_op) {
  if (reduce_op == ReduceOp::sum) return;
  const std::string saved = reduce_op == ReduceOp::mean ? "dst_count" : "out";
  if (c.inputs.contains(saved)) return;
  const std::vector<std::string> outputs = std::exchange(c.outputs, {saved});
  c.inputs[saved] = rounded(expect_forward(c, Arithmetic::contract(c.dtype)).at(saved));
  c.outputs = outputs;
}

/// NumPy counts in int64.
void narrow_counts(Case& c) {
  const auto counts = c.inputs.find("dst_count");
  if (counts == c.inputs.end() || counts->second.dtype() != DType::int64) return;
  Tensor narrow = counts->second.converted(DType::int32);
  if (narrow.indices() == counts->second.indices()) counts->second = std::move(narrow);
}

void require_divisors(const Case& c) {
  const std::vector<std::int64_t> counts = c.input("dst_count").indices();
  for (const std::int64_t d : c.input("dst_index").indices()) {
    if (counts[d] > 0) continue;
    throw InvalidArgument("dst_count[" + std::to_string(d) + "]",
                          "at least 1 for a row with a message", std::to_string(counts[d]));
  }
}

/// Each feature axis, counted from the back, with the tensors that are not stretched along it.
void add_feature_axes(const Case& c, const Shape& features, std::vector<Axis>& axes) {
  for (int back = 1; back <= features.rank(); ++back) {
    Axis axis{features[features.rank() - back], {}};
    for (const char* name : {"x", "y", "out_grad"}) {
      const auto found = c.inputs.find(name);
      if (found == c.inputs.end()) continue;
      const Shape& shape = found->second.shape();
      const int dimension = shape.rank() - back;
      if (dimension > 0 && shape[dimension] == axis.size)
        axis.dimensions.emplace_back(name, dimension);
    }
    axes.push_back(std::move(axis));
  }
}

}  // namespace

Messages messages_of(const Call& call) {
  return {call.input("x"),
          call.optional_input("y"),
          call.input("src_index"),
          call.input("dst_index"),
          parse_message_op(call.attributes.text("message_op")),
          parse_reduce_op(call.attributes.text("reduce_op")),
          call.attributes.integer_if_present("out_size")};
}

Messages messages_of(const Case& c) { return messages_of(Call::reading(c)); }

SendUeRecvArgs forward_args(const Call& call) {
  return {messages_of(call), call.outputs.at("out"), call.output("dst_count")};
}

SendUeRecvGradArgs backward_args(const Call& call) {
  return {messages_of(call),
          call.input("out_grad"),
          call.optional_input("out"),
          call.optional_input("dst_count"),
          parse_ties(call.attributes.text("ties")),
          call.output("x_grad"),
          call.output("y_grad")};
}

void complete(Pass pass, Case& c) {
  const Messages messages = messages_of(c);
  const Shape shape = out_shape(messages);
  require_in_range("src_index", c.input("src_index").indices(), messages.x.shape[0]);
  require_in_range("dst_index", c.input("dst_index").indices(), shape[0]);
  if (pass == Pass::forward) {
    if (!c.outputs.empty() && !c.asks_for("out")) {
      throw InvalidArgument("outputs", "out among them", c.outputs.front());
    }
    return;
  }
  // Before the saved values, whose size a wrong out_size could make enormous.
  detail::require_tensor("out_grad", c.input("out_grad").view(), c.dtype, shape);
  if (!c.attributes.contains("ties")) c.attributes.set("ties", "all");
  narrow_counts(c);
  add_saved_values(c, messages.reduce_op);
  check(backward_args(Call::reading(c)));
  if (messages.reduce_op == ReduceOp::mean) require_divisors(c);
}

ByName<TensorSpec> output_specs(Pass pass, const Case& c) {
  if (pass == Pass::forward) {
    const Shape shape = out_shape(messages_of(c));
    return {{"out", {c.dtype, shape}}, {"dst_count", {DType::int32, {shape[0]}}}};
  }
  ByName<TensorSpec> specs{{"x_grad", c.input("x").spec()}};
  if (c.inputs.contains("y")) specs["y_grad"] = c.input("y").spec();
  return specs;
}

ByName<std::int64_t> sizes(const Case& c) {
  const Messages messages = messages_of(c);
  const Shape out = out_shape(messages);
  return {{"nodes", messages.x.shape[0]},
          {"out_size", out[0]},
          {"edges", messages.src_index.shape[0]},
          {"features", out.row().elements()}};
}

std::vector<Axis> axes(const Case& c) {
  const Messages messages = messages_of(c);
  const Shape shape = out_shape(messages);
  Axis edges{messages.src_index.shape[0], {{"src_index", 0}, {"dst_index", 0}}};
  if (messages.y) edges.dimensions.emplace_back("y", 0);
  Axis sources{messages.x.shape[0], {{"x", 0}}, {"src_index"}};
  Axis destinations{shape[0], {}, {}, "out_size"};

  // With no out_size, the two ends share their rows.
  Axis& receivers = messages.out_size ? destinations : sources;
  receivers.indexed_by.emplace_back("dst_index");
  if (c.inputs.contains("out_grad")) receivers.dimensions.emplace_back("out_grad", 0);

  std::vector<Axis> all{edges, sources};
  if (messages.out_size) all.push_back(destinations);
  add_feature_axes(c, shape.row(), all);
  return all;
}

}  // namespace backcheck::properties::message_passing
