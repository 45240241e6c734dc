#include <algorithm>
#include <bit>
#include <set>

#include <gmock/gmock.h>

#include <backcheck/harness/generators.hpp>

namespace backcheck::harness {
namespace {

TEST(Draw, DependsOnEachOfItsKeysAndNothingElse) {
  const std::uint64_t bits = Draw(1, "a", 2).bits();
  EXPECT_EQ(Draw(1, "a", 2).bits(), bits);
  EXPECT_NE(Draw(2, "a", 2).bits(), bits);
  EXPECT_NE(Draw(1, "b", 2).bits(), bits);
  EXPECT_NE(Draw(1, "a", 3).bits(), bits);
}

TEST(Draw, TakesEachTurnOnceInEveryType) {
  for (const std::uint64_t types : {2, 4, 6}) {
    std::set<std::int64_t> turns;
    for (std::uint64_t i = 0; i < 331; ++i) turns.insert(Draw(7, "a", 1 + i * types).turn(331));
    EXPECT_EQ(turns.size(), 331);
  }
}

TEST(Sizes, UnderAVastLimitAreAllPastAGridsEnd) {
  Draw draw(1, "sizes");
  for (int i = 0; i < 100; ++i) {
    ASSERT_GT(std::min(draw_size(draw, 66'000), draw_width(draw, 66'000)), 65'535);
  }
}

TEST(Sizes, ReachZeroOneAndBothSidesOfATile) {
  Draw draw(1, "sizes");
  std::set<std::int64_t> seen;
  for (int i = 0; i < 500; ++i) seen.insert(draw_size(draw, 1100));
  EXPECT_THAT(seen, testing::IsSupersetOf({0, 1, 127, 128, 129, 1023, 1024, 1025}));
  EXPECT_LE(*seen.rbegin(), 1100);
}

TEST(Broadcasts, StretchEitherSideOrBoth) {
  Draw draw(1, "broadcasts");
  std::set<std::pair<bool, bool>> stretched;
  for (int i = 0; i < 300; ++i) {
    const auto [left, right] = draw_broadcast_to(draw, 24);
    stretched.emplace(left.elements() < 24, right.elements() < 24);
  }
  EXPECT_EQ(stretched.size(), 4);
}

TEST(Edges, StayInRangeAndCanBeTrimmedToExactMeans) {
  Draw draw(1, "edges");
  for (int i = 0; i < 200; ++i) {
    EdgeList edges = draw_edges(draw, 100, 7, 13);
    ASSERT_THAT(edges.src, testing::Each(testing::AllOf(testing::Ge(0), testing::Lt(7))));
    ASSERT_THAT(edges.dst, testing::Each(testing::AllOf(testing::Ge(0), testing::Lt(13))));
    trim_to_power_of_two_degrees(edges, 13);
    for (const std::int64_t row : edges.dst) {
      ASSERT_TRUE(std::has_single_bit(static_cast<unsigned>(std::ranges::count(edges.dst, row))));
    }
  }
}

TEST(Values, FullMantissasUseTheLastBit) {
  Draw draw(1, "values");
  const Tensor tensor =
      draw_values(draw, {DType::float32, {100}}, ValueClass::full_mantissa, {true});
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    ASSERT_EQ(std::bit_cast<std::uint32_t>(static_cast<float>(tensor.get(i))) % 2, 1);
  }
}

}  // namespace
}  // namespace backcheck::harness
