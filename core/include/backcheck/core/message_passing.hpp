// Arguments and shape rules of send_ue_recv and its gradient. docs/operators.md is the contract.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <backcheck/core/tensor_view.hpp>

namespace backcheck {

enum class MessageOp : std::uint8_t { add, mul, sub, copy, div };
enum class ReduceOp : std::uint8_t { sum, mean, min, max };
enum class Ties : std::uint8_t { all, split, first };

std::string_view name_of(MessageOp op);
std::string_view name_of(ReduceOp op);
std::string_view name_of(Ties ties);

/// These read a name in any letter case, and throw InvalidArgument.
MessageOp parse_message_op(std::string_view name);
ReduceOp parse_reduce_op(std::string_view name);
Ties parse_ties(std::string_view name);

/// What the forward and the backward both take.
struct Messages {
  TensorView x;                 ///< [N, Fx...]
  std::optional<TensorView> y;  ///< [E, Fy...]; absent for `copy`
  TensorView src_index;         ///< [E], int32 or int64, below N
  TensorView dst_index;         ///< [E], of the same type, below M
  MessageOp message_op = MessageOp::add;
  ReduceOp reduce_op = ReduceOp::sum;
  std::optional<std::int64_t> out_size{};  ///< M; N if absent
};

struct SendUeRecvArgs {
  Messages messages;
  MutableTensorView out;                         ///< [M, F...]
  std::optional<MutableTensorView> dst_count{};  ///< [M], int32
  /// [M, F...], int32, for `min` and `max`; it speeds up the backward. What it gets is private, and
  /// parts of it may be left as they were.
  std::optional<MutableTensorView> winners{};
  Ties ties = Ties::all;  ///< `split` or `first`, if there are `winners`
};

struct SendUeRecvGradArgs {
  Messages messages;
  TensorView out_grad;                    ///< [M, F...]
  std::optional<TensorView> out{};        ///< needed for `min` and `max`
  std::optional<TensorView> dst_count{};  ///< needed for `mean`
  Ties ties = Ties::all;
  std::optional<MutableTensorView> x_grad{};  ///< in x's shape; not computed if absent
  std::optional<MutableTensorView> y_grad{};  ///< in y's shape; not computed if absent
  /// The forward's, under the same `ties`. Both calls must have a plan, or neither.
  std::optional<TensorView> winners{};
};

/// The shape of `out`. Throws as `check` does.
Shape out_shape(const Messages& messages);

/// Checks shapes, types and attributes, and reads no data. Throws InvalidArgument, or Unsupported
/// for a strided view.
void check(const SendUeRecvArgs& args);
void check(const SendUeRecvGradArgs& args);

}  // namespace backcheck
