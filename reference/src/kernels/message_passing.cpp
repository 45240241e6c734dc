#include <backcheck/core/detail/index_checks.hpp>
#include <backcheck/reference/kernels.hpp>
#include <backcheck/reference/message_passing.hpp>

#include "working.hpp"

namespace backcheck::reference {
namespace {

void require_edges(const Messages& m) {
  detail::require_in_range("src_index", m.src_index, m.x.shape[0]);
  detail::require_in_range("dst_index", m.dst_index, m.out_size.value_or(m.x.shape[0]));
}

}  // namespace

template <>
void run(const SendUeRecvArgs& args) {
  check(args);
  require_edges(args.messages);
  with_storage_type(args.out.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = send_ue_recv<T, Working<T>>(args.messages);
    store_as<T>(result.out, args.out);
    store_as<std::int32_t>(result.dst_count, args.dst_count);
    if (!args.winners) return;
    const Winners winners = find_winners(Edges<T>(args.messages), rows_of<T>(args.out));
    store_as<std::int32_t>(args.ties == Ties::split ? winners.number : winners.first, args.winners);
  });
}

template <>
void run(const SendUeRecvGradArgs& args) {
  check(args);
  require_edges(args.messages);
  with_storage_type(args.out_grad.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = send_ue_recv_grad<T, Working<T>>(args);
    store_as<T>(result.x_grad, args.x_grad);
    store_as<T>(result.y_grad, args.y_grad);
  });
}

}  // namespace backcheck::reference
