#include <backcheck/reference/message_passing.hpp>

#include "common/results.hpp"
#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {

void run_cpu_forward(const Call& call) {
  const SendUeRecvArgs args = forward_args(call);
  check(args);
  reference::with_storage_type(args.out.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = reference::send_ue_recv<T, reference::Working<T>>(args.messages);
    store<T>(result.out, args.out);
    store<std::int32_t>(result.dst_count, args.dst_count);
  });
}

void run_cpu_backward(const Call& call) {
  const SendUeRecvGradArgs args = backward_args(call);
  check(args);
  reference::with_storage_type(args.out_grad.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = reference::send_ue_recv_grad<T, reference::Working<T>>(args);
    store<T>(result.x_grad, args.x_grad);
    store<T>(result.y_grad, args.y_grad);
  });
}

}  // namespace backcheck::properties::message_passing
