// What the host decides before any launch. None of this needs a GPU.
#include "message_passing/dispatch.hpp"

#include <array>

#include <gmock/gmock.h>

#include <backcheck/cuda/message_passing.hpp>

#include "common/carver.hpp"
#include "segments/edge_routes.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::StartsWith;
using testing::ThrowsMessage;

SendUeRecvGradArgs backward(DType dtype, const Shape& x, const Shape& y, std::int64_t edges = 5000,
                            std::int64_t nodes = 100) {
  alignas(16) static std::array<char, 16> memory{};
  void* data = memory.data();
  const Messages m{{data, dtype, x.stacked(nodes)},
                   TensorView{data, dtype, y.stacked(edges)},
                   {data, int32, {edges}},
                   {data, int32, {edges}},
                   MessageOp::mul};
  return {.messages = m,
          .out_grad = {data, dtype, out_shape(m)},
          .x_grad = MutableTensorView{data, dtype, x.stacked(nodes)},
          .y_grad = MutableTensorView{data, dtype, y.stacked(edges)}};
}

std::pair<EdgeLayout, int> choice(const SendUeRecvGradArgs& args) {
  const Dispatch chosen = dispatch(args, is_aligned(args));
  return {chosen.layout, chosen.tiling.packet};
}

TEST(Features, MapsAgreeWithBroadcastingByHand) {
  const Features f = Features::of(backward(float32, {2, 1, 3, 5}, {4, 3, 1}).messages);
  ASSERT_EQ(f.width, 120);
  for (int i = 0; i < f.width; ++i) {
    EXPECT_EQ(f.x.column(i), i / 60 * 15 + i % 15);
    EXPECT_EQ(f.y.column(i), i / 5 % 12);
  }
  for (const OperandMap& operand : {f.x, f.y}) {
    std::vector<int> reached(f.width);
    for (int i = 0; i < f.width; ++i) {
      const int column = i / operand.stretch;
      const int feature =
          operand.first_feature(column) + operand.stretch_offset(i % operand.stretch);
      EXPECT_EQ(operand.column(feature), column);
      ++reached.at(feature);
    }
    EXPECT_THAT(reached, testing::Each(1));
  }
}

TEST(Dispatch, CommonLayersGetWideLoads) {
  using enum EdgeLayout;
  EXPECT_EQ(choice(backward(float32, {64}, {64})), std::pair(per_feature, 4));
  EXPECT_EQ(choice(backward(float16, {3, 8}, {1, 3, 8})), std::pair(per_feature, 8));
  EXPECT_EQ(choice(backward(bfloat16, {4, 32}, {})), std::pair(per_head, 8));
  EXPECT_EQ(choice(backward(float32, {8, 12}, {8, 1})), std::pair(per_head, 4));
  EXPECT_EQ(choice(backward(float16, {8, 12}, {8, 1})), std::pair(per_head, 4));
  EXPECT_EQ(choice(backward(float32, {602}, {602})), std::pair(per_feature, 2));
  EXPECT_EQ(choice(backward(float16, {602}, {602})), std::pair(per_feature, 1));
  EXPECT_EQ(choice(backward(float32, {8, 16}, {16})), std::pair(outer, 1));
  EXPECT_EQ(choice(backward(float32, {8, 1}, {1, 24})), std::pair(outer, 1));
  EXPECT_EQ(choice(backward(float32, {8, 1}, {1, 16})), std::pair(outer_products, 4));
  EXPECT_EQ(choice(backward(float16, {32, 1}, {1, 9})), std::pair(outer_products, 8));
  EXPECT_EQ(choice(backward(float32, {132, 1}, {1, 9})), std::pair(outer, 1));
  EXPECT_EQ(choice(backward(float32, {8, 4, 16}, {4, 1})), std::pair(general, 1));
}

TEST(Dispatch, AnOddPointerGetsNarrowLoadsUnlessItIsReadNarrowlyAnyway) {
  for (const auto& [y, packet] : {std::pair(Shape{64}, 1), std::pair(Shape{1}, 4)}) {
    SendUeRecvGradArgs args = backward(float32, {64}, y);
    args.y_grad = {static_cast<float*>(args.y_grad.value_or(MutableTensorView()).data) + 1, float32,
                   y.stacked(5000)};
    EXPECT_EQ(choice(args).second, packet);
  }
}

TEST(Dispatch, OnlySmallResultsOfManyEdgesAreRouted) {
  EXPECT_EQ(dispatch(backward(float16, {8, 16}, {8, 1}, 1 << 24), true).routed_bytes, 16);
  EXPECT_EQ(dispatch(backward(float16, {8, 16}, {8, 1}, 1 << 16), true).routed_bytes, 0);
  EXPECT_EQ(dispatch(backward(float32, {16, 8}, {16, 1}, 1 << 24), true).routed_bytes, 0);
}

TEST(Dispatch, RowsOfYGradThatEndInsideASectorAreWrittenInOrder) {
  constexpr std::int64_t kMany = 1 << 20;
  EXPECT_TRUE(writes_y_grad_in_order(backward(float16, {100}, {100}, kMany)));
  EXPECT_FALSE(writes_y_grad_in_order(backward(float16, {112}, {112}, kMany)));
  EXPECT_FALSE(writes_y_grad_in_order(backward(float16, {100}, {1}, kMany)));
  SendUeRecvGradArgs few = backward(float16, {100}, {100});
  EXPECT_FALSE(writes_y_grad_in_order(few));
  few.x_grad.reset();
  EXPECT_TRUE(writes_y_grad_in_order(few));
}

// A layout may ask whether it has a piece, and must get the same answer when it is only sized.
TEST(Workspace, APieceIsNotNullWhileItIsOnlyCounted) {
  Carver counting;
  EXPECT_EQ(counting.take<int>(0), nullptr);
  EXPECT_NE(counting.take<int>(1), nullptr);
}

TEST(Workspace, WithAPlanItStaysWithin16BytesANodePlus64MiBAnd8ForEachScalarWeight) {
  constexpr int kEdges = 1 << 24;
  constexpr int kNodes = 1 << 20;
  for (const DType dtype : {float32, float16}) {
    for (const auto& [x, y] :
         {std::pair<Shape, Shape>({128}, {1}), {{8, 16}, {8, 1}}, {{64}, {64}}}) {
      EXPECT_LE(workspace_bytes_with_plan(backward(dtype, x, y, kEdges, kNodes)),
                (y.elements() == 1 ? 8UL * kEdges : 0) + 16UL * kNodes + (64UL << 20));
    }
  }
}

TEST(Entry, BadPointersAndSizesAreRefusedBeforeAnyLaunch) {
  SendUeRecvGradArgs args = backward(float32, {8}, {8}, 0);
  args.out_grad.data = static_cast<const char*>(args.out_grad.data) + 2;
  EXPECT_THAT(
      [&] { send_ue_recv_grad(args, {}, nullptr); },
      ThrowsMessage<InvalidArgument>(StartsWith("out_grad: expected a pointer aligned to 4")));
  args.messages.x.data = nullptr;
  EXPECT_THAT(
      [&] { send_ue_recv_grad(args, {}, nullptr); },
      ThrowsMessage<InvalidArgument>("x: expected data for shape [100, 8], got a null pointer"));
  EXPECT_THAT([] { workspace_bytes_with_plan(backward(float32, {8}, {8}, 1LL << 31)); },
              ThrowsMessage<Unsupported>(StartsWith("edges: ")));
}

}  // namespace
}  // namespace backcheck::gpu
