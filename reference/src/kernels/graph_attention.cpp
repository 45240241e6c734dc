#include <backcheck/core/detail/index_checks.hpp>
#include <backcheck/reference/graph_attention.hpp>
#include <backcheck/reference/kernels.hpp>

#include "working.hpp"

namespace backcheck::reference {
namespace {

void require_edges(const AttentionInputs& in) {
  detail::require_in_range("src_index", in.src_index, in.key.shape[0]);
  detail::require_in_range("dst_index", in.dst_index, in.query.shape[0]);
}

template <class Acc>
void store_if_wanted(const Rows<Acc>& results, const std::optional<MutableTensorView>& output) {
  if (output) store(results, *output);
}

}  // namespace

template <>
void run(const GraphAttentionArgs& args) {
  check(args);
  require_edges(args.inputs);
  with_working_lift(args.out.dtype, [&]<class Acc>(const Lift<Acc>& /*lift*/) {
    const Attended<Acc> result = graph_attention(args.inputs, PlainMath<Acc>());
    store(result.out, args.out);
    store_if_wanted(result.row_max, args.row_max);
    store_if_wanted(result.row_sum, args.row_sum);
    store_if_wanted(result.attention, args.attention);
  });
}

template <>
void run(const GraphAttentionGradArgs& args) {
  check(args);
  require_edges(args.inputs);
  with_working_lift(args.out.dtype, [&]<class Acc>(const Lift<Acc>& lift) {
    const Attended<Acc> saved{
        lifted(args.out, lift), lifted(args.row_max, lift), lifted(args.row_sum, lift), {}};
    const auto grads = graph_attention_grad(args.inputs, saved, args.out_grad, PlainMath<Acc>());
    store_if_wanted(grads.query, args.query_grad);
    store_if_wanted(grads.value, args.value_grad);
    store_if_wanted<Acc>(joins_key_and_value(args) ? Rows<Acc>(grads.key + grads.value) : grads.key,
                         args.key_grad);
    store_if_wanted(grads.edge_key, args.edge_key_grad);
    store_if_wanted(grads.edge_value, args.edge_value_grad);
    store_if_wanted(grads.weight, args.weight_grad);
    store_if_wanted(grads.bias, args.bias_grad);
  });
}

}  // namespace backcheck::reference
