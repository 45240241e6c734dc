#include <array>

#include <gmock/gmock.h>

#include <backcheck/core/error.hpp>
#include <backcheck/core/message_passing.hpp>

namespace backcheck {
namespace {

using enum DType;

TensorView view(DType dtype, const Shape& shape) { return {nullptr, dtype, shape}; }

Messages messages(const Shape& x, const Shape& y) {
  return {view(float32, x), view(float32, y), view(int32, {y[0]}), view(int32, {y[0]})};
}

SendUeRecvGradArgs gradient() { return {messages({4, 8}, {6, 1}), view(float32, {4, 8})}; }

std::string refusal(const SendUeRecvGradArgs& args) {
  try {
    check(args);
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(MessagePassing, FeaturesBroadcastBothWaysAndAcrossRanks) {
  EXPECT_EQ(out_shape(messages({4, 8, 1}, {6, 1, 16})), Shape({4, 8, 16}));
  EXPECT_EQ(out_shape(messages({4, 128}, {6})), Shape({4, 128}));
  EXPECT_EQ(out_shape(messages({4}, {6})), Shape({4}));
  EXPECT_EQ(out_shape(messages({4, 3}, {6, 2, 1})), Shape({4, 2, 3}));
  EXPECT_EQ(out_shape(messages({4, 1}, {6, 0})), Shape({4, 0}));
}

TEST(MessagePassing, OutSizeSetsTheRows) {
  Messages m = messages({4, 8}, {6, 8});
  m.out_size = 9;
  EXPECT_EQ(out_shape(m), Shape({9, 8}));
}

TEST(MessagePassing, AttributesAreReadInAnyLetterCase) {
  EXPECT_EQ(parse_message_op("ADD"), MessageOp::add);
  EXPECT_EQ(parse_reduce_op("Max"), ReduceOp::max);
  EXPECT_THAT([] { parse_ties("last"); },
              testing::ThrowsMessage<InvalidArgument>(
                  "ties: expected one of all, split, first, got 'last'"));
}

TEST(MessagePassing, ARefusalNamesTheArgumentTheRuleAndTheValue) {
  using Args = SendUeRecvGradArgs;
  const std::vector<std::pair<void (*)(Args&), std::string>> faults{
      {[](Args&) {}, "accepted"},
      {[](Args& a) { a.messages.y = view(float32, {6, 3}); },
       "y: expected features that broadcast with x's [8], got [3]"},
      {[](Args& a) { a.messages.y = view(float32, {5, 1}); },
       "y: expected 6 rows, one for each edge, got shape [5, 1]"},
      {[](Args& a) { a.messages.y = view(float16, {6, 1}); }, "y: expected float32, got float16"},
      {[](Args& a) { a.messages.y.reset(); }, "y: expected a tensor with message_op add, got none"},
      {[](Args& a) { a.messages.message_op = MessageOp::copy; },
       "y: expected none with message_op copy, got [6, 1]"},
      {[](Args& a) { a.messages.src_index.dtype = float32; },
       "src_index: expected int32 or int64, got float32"},
      {[](Args& a) { a.messages.dst_index.shape = {7}; }, "dst_index: expected shape [6], got [7]"},
      {[](Args& a) { a.messages.out_size = 0; },
       "out_size: expected more than every dst_index, got 0"},
      {[](Args& a) { a.out_grad.shape = {4, 1}; }, "out_grad: expected shape [4, 8], got [4, 1]"},
      {[](Args& a) { a.messages.reduce_op = ReduceOp::min; },
       "out: expected the forward's result with reduce_op min or max, got none"},
      {[](Args& a) { a.messages.reduce_op = ReduceOp::mean; },
       "dst_count: expected the forward's counts with reduce_op mean, got none"},
      {[](Args& a) { a.y_grad = MutableTensorView{nullptr, float32, {6, 8}}; },
       "y_grad: expected shape [6, 1], got [6, 8]"}};
  for (const auto& [spoil, message] : faults) {
    Args args = gradient();
    spoil(args);
    EXPECT_EQ(refusal(args), message);
  }
}

TEST(MessagePassing, IntegersTakeNeitherDivNorSplit) {
  SendUeRecvGradArgs args = gradient();
  args.messages.x.dtype = args.out_grad.dtype = int64;
  args.messages.y = view(int64, {6, 1});
  args.ties = Ties::split;
  EXPECT_EQ(refusal(args), "ties: expected all or first for integer values, got split");
  args.messages.message_op = MessageOp::div;
  EXPECT_THAT(refusal(args), testing::StartsWith("message_op: "));
}

TEST(MessagePassing, AStridedViewIsRefusedByName) {
  constexpr std::array<std::int64_t, 2> kPacked{8, 1};
  constexpr std::array<std::int64_t, 2> kTransposed{1, 4};
  SendUeRecvGradArgs args = gradient();
  args.out_grad.strides = kPacked;
  EXPECT_EQ(refusal(args), "accepted");
  args.out_grad.strides = kTransposed;
  EXPECT_THAT([&] { check(args); },
              testing::ThrowsMessage<Unsupported>(testing::StartsWith("out_grad: strided views")));
}

}  // namespace
}  // namespace backcheck
