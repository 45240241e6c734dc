// The reference, run over the scalar that derives its bounds.
#include <backcheck/reference/message_passing.hpp>

#include "common/results.hpp"
#include "message_passing/family.hpp"

namespace backcheck::properties::message_passing {

Expected expect_forward(const Case& c, const Arithmetic& arithmetic) {
  const auto specs = output_specs(Pass::forward, c);
  return reference::with_storage_type(c.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result = reference::send_ue_recv<T, JudgingScalar<T>>(messages_of(c));
    Expected expected;
    if (c.asks_for("out")) expected["out"] = expected_of(result.out, specs.at("out"), arithmetic);
    if (c.asks_for("dst_count")) {
      expected["dst_count"] = expected_of(result.dst_count, specs.at("dst_count"), arithmetic);
    }
    return expected;
  });
}

Expected expect_backward(const Case& c, const Arithmetic& arithmetic) {
  const auto specs = output_specs(Pass::backward, c);
  return reference::with_storage_type(c.dtype, [&]<class T>(std::type_identity<T>) {
    const auto result =
        reference::send_ue_recv_grad<T, JudgingScalar<T>>(backward_args(Call::reading(c)));
    Expected expected;
    for (const std::string& name : c.outputs) {
      expected[name] =
          expected_of(name == "x_grad" ? result.x_grad : result.y_grad, specs.at(name), arithmetic);
    }
    return expected;
  });
}

std::vector<std::int64_t> winning_edges(const Case& c) {
  const Messages messages = messages_of(c);
  if (!reference::selects(messages.reduce_op)) return {};
  return reference::with_storage_type(c.dtype, [&]<class T>(std::type_identity<T>) {
    const auto [out, count] = reference::send_ue_recv<T, T>(messages);
    const auto [number, first] = reference::find_winners(
        reference::Edges<T>(messages), reference::RowsView<T>(out.data(), out.rows(), out.cols()));
    std::vector<std::int64_t> winners(out.size());
    for (Eigen::Index i = 0; i < out.size(); ++i) {
      // A NaN has messages but no winner, and no slope either.
      const bool is_decided = number.data()[i] == 1 || count[i / out.cols()] == 0;
      winners[i] = is_decided ? first.data()[i] : Derivative::kTied;
    }
    return winners;
  });
}

}  // namespace backcheck::properties::message_passing
