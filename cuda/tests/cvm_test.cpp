// The layout of the row copy, the library's own errors, and shapes that span many tiles.
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include <backcheck/cuda/cvm.hpp>

#include "cvm/row_copy.hpp"
#include "cvm/tuning.hpp"
#include "on_gpu.hpp"

namespace backcheck::gpu {
namespace {

using enum DType;
using testing::StartsWith;
using testing::ThrowsMessage;

RowCopy forward_copy(std::int64_t rows, std::int64_t width, bool use_cvm, int out_offset = 0) {
  alignas(128) static std::uint16_t memory[64];  // NOLINT(modernize-avoid-c-arrays)
  const TensorView x{memory, float16, {rows, width}};
  return row_copy(CvmArgs{x, use_cvm, {memory + out_offset, float16, cvm_out_shape(x, use_cvm)}});
}

TEST(RowCopy, MovesPairsIfTheWidthAndThePointersAllow) {
  EXPECT_EQ(forward_copy(9, 18, true).unit_bytes, 4);
  EXPECT_EQ(forward_copy(9, 18, true).width, 9);
  EXPECT_EQ(forward_copy(9, 11, true).unit_bytes, 2);
  EXPECT_EQ(forward_copy(9, 18, true, 1).unit_bytes, 2);
}

TEST(RowCopy, MarksTheCountsOrElseTheStartsOfRows) {
  EXPECT_EQ(forward_copy(9, 11, true).marks, 3U | 3U << 11 | 3U << 22);
  EXPECT_EQ(forward_copy(9, 13, false).marks, 1U | 1U << 11 | 1U << 22);
  EXPECT_EQ(forward_copy(9, 2, true).marks, ~0U);
}

TEST(RowCopy, TilesStartOnLinesFitSharedMemoryAndCoverTheTarget) {
  for (const std::int64_t width : {3LL, 4LL, 11LL, 130LL, (1LL << 32) + 1}) {
    for (const bool use_cvm : {true, false}) {
      const RowCopy copy = forward_copy(1000, width, use_cvm, 6);
      EXPECT_EQ(copy.lead * copy.unit_bytes, 12);
      EXPECT_EQ(copy.tile * copy.unit_bytes % 128, 0);
      EXPECT_LE(copy.shared_bytes, tuning::kRowCopySharedBytes);
      EXPECT_GE(copy.tiles() * copy.tile - copy.lead, copy.rows * copy.width);
      EXPECT_LT((copy.tiles() - 1) * copy.tile - copy.lead, copy.rows * copy.width);
    }
  }
}

class CvmOnGpu : public OnGpu {
 protected:
  /// Elements are told apart by their bits: out_grad counts up from 0, and cvm from kFirstCount.
  static constexpr unsigned kFirstCount = 0x7f800001;

  CvmGradArgs backward(const std::vector<std::int64_t>& lod, std::int64_t rows,
                       std::int64_t width) {
    const auto counting = [&](const Shape& shape, unsigned first) {
      std::vector<unsigned> bits(shape.elements());
      std::iota(bits.begin(), bits.end(), first);
      return upload(bits, float32, shape);
    };
    return {counting({std::ssize(lod) - 1, 2}, kFirstCount), counting({rows, width - 2}, 0),
            upload(lod, int64, {std::ssize(lod)}), false, allocate(float32, {rows, width})};
  }

  void expect_copied(const std::vector<std::int64_t>& lod, std::int64_t width) {
    const CvmGradArgs args = backward(lod, lod.back(), width);
    cvm_grad(args, nullptr);
    std::vector<unsigned> expected;
    unsigned next = 0;
    for (unsigned s = 0; s + 1 < lod.size(); ++s) {
      for (std::int64_t n = 0; n < (lod[s + 1] - lod[s]) * width; ++n) {
        expected.push_back(n % width < 2 ? kFirstCount + 2 * s + n % width : next++);
      }
    }
    EXPECT_TRUE(download<unsigned>(args.x_grad) == expected) << "width " << width;
  }
};

TEST_F(CvmOnGpu, ShortLongAndEmptySequencesSpanTiles) {
  std::minstd_rand random;
  std::vector<std::int64_t> lod(100'000, 0);
  for (const unsigned longest : {16, 2000, 0, 1}) {
    for (int s = 0; s < (longest > 16 ? 20 : 5000); ++s) {
      lod.push_back(lod.back() + static_cast<std::int64_t>(random() % (longest + 1)));
    }
  }
  for (const std::int64_t width : {2, 3, 18}) expect_copied(lod, width);
}

TEST_F(CvmOnGpu, RowsAreWiderThanATile) {
  for (const std::int64_t width : {50'001, 50'002}) expect_copied({0, 2, 2, 7}, width);
}

TEST_F(CvmOnGpu, ValidateNamesABadOffset) {
  const DeviceBytes scratch = allocate(kValidateBytes);
  EXPECT_NO_THROW(validate(backward({0, 0, 3}, 3, 3), scratch, nullptr));
  EXPECT_THAT([&] { validate(backward({0, 1, 2}, 3, 3), scratch, nullptr); },
              ThrowsMessage<InvalidArgument>(StartsWith("lod[2]")));
  const CvmGradArgs args = backward({0, 1LL << 40, -5, 3}, 3, 3);
  EXPECT_THAT([&] { validate(args, scratch, nullptr); },
              ThrowsMessage<InvalidArgument>(StartsWith("lod[2]")));
}

TEST_F(CvmOnGpu, ANarrowInputLeavesTheOutputAlone) {
  const CvmArgs args{upload<float>({1, 2}, float32, {2, 1}), true,
                     upload<float>({7, 7}, float32, {2, 1})};
  EXPECT_THAT([&] { cvm(args, nullptr); },
              ThrowsMessage<InvalidArgument>(StartsWith("x: expected a width of 2 or more")));
  EXPECT_THAT(download<float>(args.out), testing::Each(7));
}

}  // namespace
}  // namespace backcheck::gpu
