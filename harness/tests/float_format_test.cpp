#include <cmath>
#include <cstring>

#include <gtest/gtest.h>

#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {
namespace {

using enum DType;

Wide from_bits(DType dtype, std::uint16_t bits) {
  Tensor tensor(dtype, {1});
  std::memcpy(tensor.bytes().data(), &bits, sizeof(bits));
  return tensor.get(0);
}

TEST(Rounding, Every16BitMidpointGoesToItsEvenNeighbourInOneStep) {
  for (const DType dtype : {float16, bfloat16}) {
    for (std::uint16_t bits = 0; std::isfinite(from_bits(dtype, bits + 1)); ++bits) {
      const Wide low = from_bits(dtype, bits);
      const Wide high = from_bits(dtype, bits + 1);
      const Wide middle = (low + high) / 2;
      ASSERT_EQ(Tensor(dtype, {1}, {middle}).get(0), bits % 2 == 0 ? low : high);
      ASSERT_EQ(Tensor(dtype, {1}, {std::nextafter(middle, high)}).get(0), high);
      ASSERT_EQ(Tensor(dtype, {1}, {-std::nextafter(middle, low)}).get(0), -low);
    }
  }
}

TEST(Rounding, OverflowBeginsHalfAStepPastTheLargest) {
  EXPECT_EQ(round_to(float16, 65519.9L), 65504);
  EXPECT_EQ(round_to(float16, -65520), -HUGE_VALL);
}

TEST(Rounding, IntegersWrap) {
  EXPECT_EQ(round_to(int32, 0x1p31L), -0x1p31L);
  EXPECT_EQ(round_to(int32, -0x1p31L - 1), 0x1p31L - 1);
  EXPECT_EQ(round_to(int64, 0x1p63L + 5), -0x1p63L + 5);
}

TEST(Tensor, TakesSlicesAlongAnyAxis) {
  const Tensor tensor(int32, {2, 3}, {0, 1, 2, 3, 4, 5});
  const std::vector<std::int64_t> positions{1, 0};
  EXPECT_EQ(tensor.take(0, positions), Tensor(int32, {2, 3}, {3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(tensor.take(1, positions), Tensor(int32, {2, 2}, {1, 0, 4, 3}));
}

}  // namespace
}  // namespace backcheck::harness
