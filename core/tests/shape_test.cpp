#include <gtest/gtest.h>

#include <backcheck/core/dtype.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/core/shape.hpp>

namespace backcheck {
namespace {

TEST(Shape, CountsElementsPast32Bits) {
  EXPECT_EQ(Shape({1 << 20, 1 << 20}).elements(), std::int64_t{1} << 40);
  EXPECT_EQ(Shape().elements(), 1);
  EXPECT_EQ(Shape({3, 0, 2}).elements(), 0);
}

TEST(Shape, SplitsIntoRowsAndBack) {
  const Shape shape{5, 2, 3};
  EXPECT_EQ(shape.row(), Shape({2, 3}));
  EXPECT_EQ(shape.row().stacked(5), shape);
  EXPECT_EQ(to_string(shape.with_size(1, 7)), "[5, 7, 3]");
}

TEST(Shape, RefusesWhatCouldNotBeAddressed) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  EXPECT_THROW(Shape({-1}), InvalidArgument);
  EXPECT_THROW(Shape({kHuge, kHuge}), InvalidArgument);
  EXPECT_THROW(Shape({0, kHuge, kHuge}), InvalidArgument);
  EXPECT_THROW(Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}), InvalidArgument);
}

TEST(DType, NamesAreReadInAnyLetterCase) {
  EXPECT_EQ(parse_dtype("BFloat16"), DType::bfloat16);
  EXPECT_THROW(parse_dtype("float8"), InvalidArgument);
}

}  // namespace
}  // namespace backcheck
