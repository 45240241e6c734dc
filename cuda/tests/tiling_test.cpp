#include "segments/tiling.hpp"

#include <vector>

#include <gmock/gmock.h>

#include "segments/edge_routes.hpp"
#include "segments/tuning.hpp"

namespace backcheck::gpu {
namespace {

std::vector<RowLayout> many_layouts() {
  std::vector<RowLayout> layouts;
  for (const int packet : {1, 4, 8}) {
    for (const int heads : {1, 2, 3, 8, 31, 33, 100}) {
      for (const int head_packets : {1, 2, 3, 4, 17, 32, 33, 97}) {
        for (const int sum_bytes : {0, 2, 8})
          layouts.push_back({packet, heads, head_packets, sum_bytes});
      }
    }
  }
  return layouts;
}

TEST(Tiling, EachPacketHasExactlyOneLane) {
  for (const RowLayout& layout : many_layouts()) {
    const Tiling tiling = Tiling::of(layout, 1000);
    std::vector<int> owners(tiling.width() / layout.packet);
    for (int tile = 0; tile < tiling.tiles; ++tile) {
      for (int i = 0; i < 1 << tiling.group_lanes_log2; ++i) {
        const Lane lane = tiling.lane(tile, i);
        owners.at(lane.column / layout.packet) += lane.active ? 1 : 0;
        ASSERT_TRUE(!lane.active || lane.head == lane.column / layout.packet / layout.head_packets);
      }
    }
    ASSERT_THAT(owners, testing::Each(1));
  }
}

TEST(Tiling, BlocksCoverTheEdgesAndFitInSharedMemory) {
  for (const RowLayout& layout : many_layouts()) {
    for (const std::int64_t edges : {1, 31, 1024, 1025, 65'537, 16'777'216}) {
      const Tiling t = Tiling::of(layout, static_cast<int>(edges));
      ASSERT_EQ(t.run % tuning::kBatch, 0);
      ASSERT_EQ(t.block_edges, t.run * (tuning::kBlockThreads >> t.group_lanes_log2));
      ASSERT_EQ(t.edge_blocks, ceil_div(edges, t.block_edges));
      ASSERT_LE(t.block_edges, tuning::kMaxBlockEdges);
      ASSERT_LE(t.block_edges * layout.head_sum_bytes << t.group_heads_log2(),
                tuning::kMaxCollectedBytes);
    }
  }
}

TEST(Tiling, MoreEdgesNeverNeedFewerCarries) {
  for (const RowLayout& layout : many_layouts()) {
    std::int64_t before = 0;
    for (int edges = 1; edges < 5'000'000; edges += 1 + edges / 16) {
      const std::int64_t rows = carry_rows(Tiling::of(layout, edges));
      ASSERT_GE(rows, before) << edges;
      before = rows;
    }
  }
}

TEST(Tiling, AGridPastItsLimitIsRefused) {
  EXPECT_THROW(Tiling::of({.head_packets = 1 << 28}, INT32_MAX), Unsupported);
}

TEST(Routes, AWindowsSlotsLieInTheWindowBeforeIt) {
  constexpr int kEdges = 3'000'001;
  constexpr int kRowBytes = 24;
  const int window = window_edges(kEdges, kRowBytes);
  EXPECT_EQ(window % (1 << (ceil_log2(kEdges) - tuning::kRouteBucketsLog2)), 0);
  EXPECT_LE(window * kRowBytes, tuning::kWindowBytes);

  std::vector<char> results(std::size_t{kEdges} * kRowBytes);
  std::vector<char> first(std::size_t{1} * window * kRowBytes);
  const Routing routing{{}, results.data(), first.data(), kRowBytes, window};
  EXPECT_EQ(routing.at_slot(window - 1), &first.back() - (kRowBytes - 1));
  EXPECT_EQ(routing.at_slot(window), results.data());
  EXPECT_EQ(routing.unit_bytes(), 8);
}

}  // namespace
}  // namespace backcheck::gpu
