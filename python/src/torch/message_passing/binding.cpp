#include "binding.hpp"

#include <backcheck/core/message_passing.hpp>

namespace backcheck::python::torch {
namespace {

using Size = std::optional<std::int64_t>;

Messages messages_of(Call& call, Given x, Given y, Given src_index, Given dst_index,
                     std::string_view message_op, std::string_view reduce_op, Size out_size) {
  return {call.input("x", x),
          call.input_or_none("y", y),
          call.input("src_index", src_index),
          call.input("dst_index", dst_index),
          parse_message_op(message_op),
          parse_reduce_op(reduce_op),
          out_size};
}

const Plan* plan_of(const Call& call, const Messages& m, std::int64_t dst_rows) {
  return plan_for(call, {m.src_index, m.dst_index, m.x.shape[0], dst_rows});
}

template <class Args>
void run(Call& call, const Args& args, const Plan* const plan) {
  call.device() == kHost ? reference::run(args) : on_gpu(call, args, plan);
}

/// A plan changes what the winners hold, and a backward can lose or gain one: a hook may offload
/// the saved indices, and a compiler may drop a copy of them. So their storage notes how they were
/// made. A copy has no note, and is not read.
constexpr const char* kMadeWithPlan = "_backcheck_made_with_plan";

nb::object storage_of(Given tensor) { return tensor.attr("untyped_storage")(); }

bool are_readable(Given winners, const Plan* plan) {
  return !winners.is_none() &&
         nb::getattr(storage_of(winners), kMadeWithPlan, nb::none()).is(nb::bool_(plan != nullptr));
}

nb::tuple forward(Given x, Given y, Given src_index, Given dst_index, std::string_view message_op,
                  std::string_view reduce_op, Size out_size, std::string_view ties,
                  bool saves_winners) {
  Call call("x", x);
  const Messages m = messages_of(call, x, y, src_index, dst_index, message_op, reduce_op, out_size);
  const Shape shape = out_shape(m);
  const Output out = call.output(shape);
  const Output dst_count = call.output({shape[0]}, DType::int32, m.reduce_op == ReduceOp::mean);
  const Plan* const plan = plan_of(call, m, shape[0]);
  const Output winners = call.output(shape, DType::int32, saves_winners);
  run(call, SendUeRecvArgs{m, *out, dst_count.view, winners.view, parse_ties(ties)}, plan);
  if (winners.view)
    nb::setattr(storage_of(winners.tensor), kMadeWithPlan, nb::bool_(plan != nullptr));
  return nb::make_tuple(out.tensor, dst_count.tensor, winners.tensor);
}

nb::tuple backward(Given x, Given y, Given out_grad, Given src_index, Given dst_index,
                   std::string_view message_op, std::string_view reduce_op, Size out_size,
                   std::string_view ties, bool /*saves_winners*/, Given out, Given dst_count,
                   Given winners, Given wanted) {
  Call call("out_grad", out_grad);
  const Messages m = messages_of(call, x, y, src_index, dst_index, message_op, reduce_op, out_size);
  const Output x_grad = call.output(m.x.shape, wants(wanted, 0));
  const Output y_grad = call.output(m.y.value_or(m.x).shape, wants(wanted, 1));
  const Plan* const plan = plan_of(call, m, out_shape(m)[0]);
  if (!are_readable(winners, plan)) winners = nb::none();
  run(call,
      SendUeRecvGradArgs{m, call.input("out_grad", out_grad), call.input_or_none("out", out),
                         call.input_or_none("dst_count", dst_count), parse_ties(ties), x_grad.view,
                         y_grad.view, call.input_or_none("winners", winners)},
      plan);
  return nb::make_tuple(x_grad.tensor, y_grad.tensor);
}

}  // namespace

void bind_message_passing(nb::module_& module) {
  define(module, "send_ue_recv", forward);
  define(module, "send_ue_recv_grad", backward);
}

}  // namespace backcheck::python::torch
