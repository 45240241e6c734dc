#include <numeric>

#include <gtest/gtest.h>

#include "walk/schedule.hpp"

namespace backcheck::gpu {
namespace {

WalkShape shape_for(DType dtype, int width, int alignment = 16, int entries = 1000) {
  return WalkShape::of({.dtype = dtype, .width = width}, {entries, entries / 8 + 1, 1000},
                       alignment);
}

TEST(WalkShape, TakesTheWidestPacketThatRowsAndPointersAllow) {
  EXPECT_EQ(shape_for(DType::float32, 128).packet, 4);
  EXPECT_EQ(shape_for(DType::float32, 128, 8).packet, 2);
  EXPECT_EQ(shape_for(DType::float32, 128, 4).packet, 1);
  EXPECT_EQ(shape_for(DType::float32, 127).packet, 1);
  EXPECT_EQ(shape_for(DType::float16, 100).packet, 4);
  EXPECT_EQ(shape_for(DType::float64, 32).packet, 2);
}

TEST(WalkShape, TilesCoverTheWidthAndNoneIsEmpty) {
  for (const DType dtype : {DType::float64, DType::float32, DType::bfloat16}) {
    for (int width = 1; width <= 1100; ++width) {
      for (const int entries : {1, 1 << 24}) {
        const WalkShape shape = shape_for(dtype, width, 16, entries);
        EXPECT_EQ(width % shape.packet, 0);
        EXPECT_EQ(shape.tiles, ceil_div(width, shape.tile_columns())) << width;
      }
    }
  }
}

TEST(WalkShape, TilesAreNarrowedWhereRowsPastL2AreGatheredFromAllOver) {
  Product product{.width = 256, .has_sums = true};
  const auto columns = [&](int rows, int uses, bool gathers_far = true) {
    const PatternSize size{rows * uses, rows, rows, Spread::uneven, gathers_far};
    return WalkShape::of(product, size, 16).tile_columns();
  };
  EXPECT_EQ(columns(1 << 17, 16), 64);
  EXPECT_EQ(columns(1 << 17, 4), 64);
  EXPECT_EQ(columns(1 << 17, 16, false), 256);
  EXPECT_EQ(columns(1 << 14, 16), 256);
  product.has_dots = true;
  EXPECT_EQ(columns(1 << 17, 16), 256);
  EXPECT_EQ(columns(1 << 17, 64), 128);
}

TEST(WalkShape, TilesThatWouldBeMostlyEmptyAreCutWhereL2HoldsTheRows) {
  const Product product{.dtype = DType::float16, .width = 300, .has_sums = true};
  EXPECT_EQ(WalkShape::of(product, {1 << 20, 1 << 14, 1 << 14}, 16).tiles, 5);
  EXPECT_EQ(WalkShape::of(product, {1 << 20, 1 << 18, 1 << 18}, 16).tiles, 1);
}

TEST(WalkShape, RowsThatShareMostNeighboursGetAnOctetEach) {
  const Product product{.width = 1024, .has_sums = true};
  EXPECT_EQ(WalkShape::of(product, {1 << 19, 2048, 2048}, 16).slices_log2, 0);
  EXPECT_EQ(WalkShape::of(product, {1 << 14, 2048, 2048}, 16).slices_log2, 2);
  // Too few blocks.
  const Product narrow{.width = 128, .has_sums = true};
  EXPECT_EQ(WalkShape::of(narrow, {1'700'000, 4096, 4096}, 16).slices_log2, 2);
}

/// Rows that are as short as their classes allow, so that they have the most blocks an entry.
struct Rows {
  RowCensus census{};
  std::int64_t entries = 0;

  Rows(int longest_class, int rows_in_each) {
    census[0] = 1000;
    for (int c = 7; c <= longest_class; ++c) {
      census[c] = rows_in_each;
      entries += rows_in_each * ((std::int64_t{1} << (c - 1)) + 1);
    }
  }
};

TEST(Schedule, BinsTileTheRowsAndTheBlocks) {
  for (const int width : {1, 64, 256}) {
    for (int longest = 7; longest <= 29; ++longest) {
      const Rows rows(longest, 3);
      const auto entries = static_cast<int>(rows.entries);
      const WalkShape shape = shape_for(DType::float32, width, 16, entries);
      const Schedule schedule = Schedule::of(rows.census, shape);

      int tasks = std::accumulate(rows.census.begin(), rows.census.end(), 0);
      int blocks = schedule.blocks;
      int split_tasks = 0;
      std::int64_t split_blocks = 0;
      for (const Bin* bin = schedule.bins; tasks > 0; ++bin) {
        ASSERT_EQ(bin->first_task + bin->tasks, tasks);
        const std::int64_t groups = std::int64_t{bin->tasks} << bin->team_log2;
        ASSERT_EQ(blocks - bin->first_block, ceil_div(groups, 1 << shape.block_groups_log2()));
        if (bin->team_log2 > shape.block_groups_log2()) {
          split_tasks = std::max(split_tasks, tasks);
          split_blocks = std::max<std::int64_t>(split_blocks, blocks);
        }
        tasks = bin->first_task;
        blocks = bin->first_block;
      }
      EXPECT_EQ(blocks, 0);
      EXPECT_EQ(schedule.split_tasks, split_tasks);
      EXPECT_LE(split_blocks, most_split_blocks(entries));
    }
  }
}

TEST(Schedule, OnlyAVeryLongRowCostsASecondKernel) {
  const WalkShape shape = shape_for(DType::float32, 32);
  EXPECT_EQ(Schedule::of(Rows(9, 1).census, shape).split_tasks, 0);
  EXPECT_GT(Schedule::of(Rows(14, 1).census, shape).split_tasks, 0);
}

}  // namespace
}  // namespace backcheck::gpu
