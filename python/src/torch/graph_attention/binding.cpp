
#include "binding.hpp"

#include <backcheck/core/graph_attention.hpp>

namespace backcheck::python::torch {
namespace {

struct Operands {
  Given query, key;
  Given value;  ///< None if it is the key, whose gradient is then the sum of both
  Given edge_key, edge_value, weight, bias;
};

AttentionInputs inputs_of(Call& call, const Operands& operands, Given keep, Given src_index,
                          Given dst_index, std::string_view score, std::optional<double> scale,
                          double negative_slope) {
  const TensorView key = call.input("key", operands.key);
  return {call.input("query", operands.query),
          key,
          call.input_or_none("value", operands.value).value_or(key),
          call.input("src_index", src_index),
          call.input("dst_index", dst_index),
          call.input_or_none("edge_key", operands.edge_key),
          call.input_or_none("edge_value", operands.edge_value),
          call.input_or_none("weight", operands.weight),
          call.input_or_none("bias", operands.bias),
          call.input_or_none("keep", keep),
          parse_score(score),
          scale,
          negative_slope};
}

template <class Args>
void run(Call& call, const Args& args) {
  const AttentionInputs& in = args.inputs;
  const Plan* const plan =
      plan_for(call, {in.src_index, in.dst_index, in.key.shape[0], in.query.shape[0]});
  call.device() == kHost ? reference::run(args) : on_gpu(call, args, plan);
}

nb::tuple forward(Given query, Given key, Given value, Given edge_key, Given edge_value,
                  Given weight, Given bias, Given keep, Given src_index, Given dst_index,
                  std::string_view score, std::optional<double> scale, double negative_slope,
                  bool with_attention) {
  Call call("query", query);
  const AttentionInputs in =
      inputs_of(call, {query, key, value, edge_key, edge_value, weight, bias}, keep, src_index,
                dst_index, score, scale, negative_slope);
  const AttentionSizes sizes = sizes_of(in);
  const Output out = call.output(sizes.out());
  const Output row_max = call.output(sizes.per_row(), row_statistics_type(in.query.dtype));
  const Output row_sum = call.output(sizes.per_row(), row_statistics_type(in.query.dtype));
  const Output attention = call.output(sizes.per_edge(), with_attention);
  run(call, GraphAttentionArgs{in, *out, row_max.view, row_sum.view, attention.view});
  return nb::make_tuple(out.tensor, row_max.tensor, row_sum.tensor, attention.tensor);
}

nb::tuple backward(Given query, Given key, Given value, Given edge_key, Given edge_value,
                   Given weight, Given bias, Given out_grad, Given keep, Given src_index,
                   Given dst_index, std::string_view score, std::optional<double> scale,
                   double negative_slope, bool /*with_attention*/, Given out, Given row_max,
                   Given row_sum, Given wanted) {
  Call call("out_grad", out_grad);
  const AttentionInputs in =
      inputs_of(call, {query, key, value, edge_key, edge_value, weight, bias}, keep, src_index,
                dst_index, score, scale, negative_slope);
  const auto gradient = [&](const std::optional<TensorView>& operand, int position) {
    return operand ? call.output(operand->shape, wants(wanted, position)) : Output();
  };
  const Output query_grad = gradient(in.query, 0);
  const Output key_grad = gradient(in.key, 1);
  const Output value_grad = value.is_none() ? Output{.view = key_grad.view} : gradient(in.value, 2);
  const Output edge_key_grad = gradient(in.edge_key, 3);
  const Output edge_value_grad = gradient(in.edge_value, 4);
  const Output weight_grad = gradient(in.weight, 5);
  const Output bias_grad = gradient(in.bias, 6);
  run(call,
      GraphAttentionGradArgs{in, call.input("out", out), call.input("row_max", row_max),
                             call.input("row_sum", row_sum), call.input("out_grad", out_grad),
                             query_grad.view, key_grad.view, value_grad.view, edge_key_grad.view,
                             edge_value_grad.view, weight_grad.view, bias_grad.view});
  return nb::make_tuple(query_grad.tensor, key_grad.tensor, value_grad.tensor, edge_key_grad.tensor,
                        edge_value_grad.tensor, weight_grad.tensor, bias_grad.tensor);
}

}  // namespace

void bind_graph_attention(nb::module_& module) {
  define(module, "graph_attention", forward);
  define(module, "graph_attention_grad", backward);
}

}  // namespace backcheck::python::torch
