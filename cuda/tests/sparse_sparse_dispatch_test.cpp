#include <array>
#include <limits>

#include <gmock/gmock.h>

#include <backcheck/cuda/sparse_sparse.hpp>

#include "sparse_matmul/sparse_sparse/dispatch.hpp"

namespace backcheck::gpu::sparse_sparse {
namespace {

using testing::ElementsAre;

constexpr int kWidest = std::numeric_limits<int>::max();

std::vector<Launch> launches_of(const std::vector<std::array<int, 2>>& bins_and_counts, int cols) {
  std::array<int, kBins + 1> starts{};
  for (const auto& [bin, count] : bins_and_counts) {
    for (int later = bin + 1; later <= kBins; ++later) starts.at(later) += count;
  }
  return launches_for(starts, cols);
}

TEST(SparseSparseDispatch, SpareStorageGoesToAsManySortedRowsAsItHolds) {
  constexpr int kOf256 = 3;
  constexpr int kOf512 = 4;
  constexpr int kOf1024 = 5;
  constexpr int kOf4096 = 7;
  std::vector<Place> room(2 * 1024 + 512 + 63);
  DeviceBytes spare{room.data(), room.size() * sizeof(Place)};
  const std::vector<Launch> launches{{kFirstRankedBin, 50, 1},
                                     {kOf4096, 40, 10},
                                     {kOf1024, 30, 10},
                                     {kOf512, 20, 10},
                                     {kOf256, 0, 20}};
  EXPECT_THAT(with_places(launches, spare),
              ElementsAre(launches[0], launches[1], Launch{kOf1024, 30, 2, room.data()},
                          Launch{kOf1024, 32, 8}, Launch{kOf512, 20, 1, &room[2048]},
                          Launch{kOf512, 21, 9}, launches[4]));
  EXPECT_EQ(spare.size, 63 * sizeof(Place));
  EXPECT_EQ(with_places(launches, spare), launches);
}

TEST(SparseSparseDispatch, ASortedRowFitsItsTeamAndItsKeys) {
  const Dispatcher dispatcher(kTuning, false);
  int sorted = 0;
  for (int terms_log2 = 0; terms_log2 <= 13; ++terms_log2) {
    for (int span_log2 = 1; span_log2 <= 30; ++span_log2) {
      for (const int nudge : {0, 1, 2, 3}) {
        const RowSize row{1, (1 << terms_log2) + nudge % 2, (1 << span_log2) - nudge / 2};
        const int bin = dispatcher.bin(row);
        if (bin >= kFirstRankedBin) continue;
        ++sorted;
        const SortShape& shape = kSortShapes.at(bin);
        EXPECT_LE(row.terms, shape.capacity());
        EXPECT_TRUE(shape.has_wide_keys || std::int64_t{row.span} * shape.capacity() < 1LL << 32);
      }
    }
  }
  EXPECT_GT(sorted, 500);
}

TEST(SparseSparseDispatch, OnlyARowWithManyTermsAColumnGetsASumForEach) {
  const Dispatcher dispatcher(kTuning, false);
  EXPECT_GE(dispatcher.bin({100, 1'000'000, 30'000}), kFirstDirectBin);
  EXPECT_LT(dispatcher.bin({100, 10'000, 110'000}), kFirstDirectBin);
  EXPECT_LT(dispatcher.bin({3, 5, kWidest}), kFirstRankedBin);
}

TEST(SparseSparseDispatch, AFewLongSegmentsArePooledAndShortOnesGetWideSlices) {
  const Dispatcher dispatcher(kTuning, true);
  EXPECT_EQ(dispatcher.bin({14, 90'000, 32'768}), kPooledBin);
  EXPECT_EQ(dispatcher.bin({4000, 170'000, 32'768}), kWideBin);
  EXPECT_EQ(dispatcher.bin({400, 170'000, 4096}), kFirstDirectBin + 1);
  EXPECT_LT(dispatcher.bin({14, 90'000, kWidest}), kFirstDirectBin);
  EXPECT_EQ(dispatcher.parts({60, 92'160, 32'768}, 1), 6);
  EXPECT_THAT(launches_of({{kFirstDirectBin, 5}, {kWideBin, 6}, {kPooledBin, 7}}, 32'768),
              testing::SizeIs(3));
}

TEST(SparseSparseDispatch, PartsStayWithinTheirShareOfTheCostAndAreNeverEmpty) {
  const Dispatcher dispatcher(kTuning, false);
  for (const RowSize row :
       {RowSize{1, 1, 1}, RowSize{1 << 20, 1 << 20, 1}, RowSize{3000, 20'000'000, 32'768},
        RowSize{kWidest, kWidest, kWidest}}) {
    for (const std::int64_t part_cost : {1, 1 << 20}) {
      const int parts = dispatcher.parts(row, part_cost);
      EXPECT_GE(parts, 1);
      EXPECT_LE(parts, row.span);
      EXPECT_LE(parts - 1, dispatcher.divisible_cost(row) / part_cost);
    }
  }
  EXPECT_GT(dispatcher.parts({3000, 20'000'000, 32'768}, 1 << 20), 16);
}

TEST(SparseSparseDispatch, ASmallBinJoinsTheNextOnlyIfThatKernelIsRightForIt) {
  EXPECT_THAT(launches_of({{0, 5}, {2, 7}}, 1000), ElementsAre(Launch{2, 0, 12}));
  EXPECT_THAT(launches_of({{0, 1 << 20}, {2, 7}}, 1000),
              ElementsAre(Launch{2, 1 << 20, 7}, Launch{0, 0, 1 << 20}));
  EXPECT_THAT(launches_of({{0, 5}, {2, 7}}, 1 << 27),
              ElementsAre(Launch{2, 5, 7}, Launch{0, 0, 5}));
  EXPECT_THAT(launches_of({{0, 5}, {kFirstRankedBin, 7}}, 1000), testing::SizeIs(2));
}

TEST(SparseSparseDispatch, TheWorkspaceDoesNotGrowWithTheResult) {
  constexpr std::int64_t kSide = 110'000;
  const auto coo = [](std::int64_t entries) {
    return SparseResult{{nullptr, DType::float32, {entries}},
                        MutableTensorView{nullptr, DType::int64, {2, entries}}};
  };
  const SparseView x{SparsePattern::coo({kSide, kSide}, {nullptr, DType::int64, {2, kSide}}),
                     {nullptr, DType::float32, {kSide}}};
  const std::size_t bytes = workspace_bytes_with_plan(SparseSparseArgs{x, x, coo(1)});
  EXPECT_EQ(workspace_bytes_with_plan(SparseSparseArgs{x, x, coo(kSide * kSide)}), bytes);
  EXPECT_LT(bytes, 9 * kSide);
}

}  // namespace
}  // namespace backcheck::gpu::sparse_sparse
