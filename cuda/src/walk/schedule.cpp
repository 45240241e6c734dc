#include "walk/schedule.hpp"

#include <optional>

#include "walk/tuning.hpp"

namespace backcheck::gpu {
namespace {

using namespace walk_tuning;

constexpr int kTwoLines = 2 * kLineBytes;
constexpr int kMostSlicesLog2 = 2;

int chain_log2_for(std::int64_t octet_visits) {
  return std::clamp(ceil_log2(ceil_div(octet_visits, kBusyOctets)), kMinChainLog2, kMaxChainLog2);
}

/// The widest packet that the rows allow, unless it would leave half of an octet idle.
int packet_for(const Product& product, int alignment) {
  const auto element = static_cast<int>(size_of(product.dtype));
  const std::int64_t row_bytes = std::int64_t{product.width} * element;
  for (const int bytes : {16, 8, 4}) {
    if (bytes > element && alignment >= bytes && row_bytes % bytes == 0 &&
        row_bytes > bytes * kOctet / 2) {
      return bytes / element;
    }
  }
  return 1;
}

std::int64_t row_bytes_of(const Product& product) {
  return static_cast<std::int64_t>(product.width * size_of(product.dtype));
}

bool only_adds(const Product& product) {
  return product.combination == Combination::weighted && !product.has_dots;
}

/// All rows for one narrow tile come first, so that L2 holds more of the gathered ones. 0 if that
/// would not pay for reading the pattern again.
int narrowed_tile_bytes(const Product& product, const PatternSize& size, bool is_wide) {
  const std::int64_t row_bytes = row_bytes_of(product);
  const int uses = size.entries / std::max(size.neighbor_rows, 1);
  const bool misses = size.gathers_far && row_bytes * size.neighbor_rows >= kCachedBytes;
  if (product.has_dots || (only_adds(product) && !is_wide)) {
    return misses && uses >= kManyUses ? 2 * kTwoLines : 0;
  }
  if (only_adds(product) && !misses) return 0;
  if (size.is_masked && uses < kFewUses) return 0;
  if (row_bytes % kLineBytes == 0) {
    // With no masks, the gradient of an extreme gathers from two matrices.
    const bool gathers_twice = product.combination == Combination::winning && !size.is_masked;
    return gathers_twice && size.gathers_far ? kLineBytes : kTwoLines;
  }
  // A line that two tiles share is fetched twice.
  const bool tile_is_cached = std::int64_t{kTwoLines} * size.neighbor_rows <= kCachedBytes;
  const bool repays = tile_is_cached || uses >= kManyUses || !is_wide;
  return repays && row_bytes > std::int64_t{2} * kTwoLines ? kTwoLines : 0;
}

/// For rows that share most neighbours: an octet for each, and teams only for unusually long ones.
/// Dots would have to take the tiles in turn.
std::optional<WalkShape> sharing_shape(const Product& product, const PatternSize& size,
                                       int packet) {
  constexpr int kLanePackets = 2;
  const auto tiles =
      static_cast<int>(ceil_div(product.width, std::int64_t{packet} * kLanePackets * kOctet));
  const std::int64_t average = size.entries / size.rows;
  if (!only_adds(product) || packet * size_of(product.dtype) != kWideBytes || tiles == 1 ||
      average < kShortAverage || average * kMostPlacesToShare < size.neighbor_rows ||
      ceil_div(size.rows, kWalkThreads / kOctet) * tiles < kMinSharingBlocks) {
    return {};
  }
  const int chain_log2 =
      std::clamp(ceil_log2(2 * average), chain_log2_for(size.entries), kMaxChainLog2);
  return WalkShape{.packet = packet,
                   .lane_packets = kLanePackets,
                   .chain_log2 = chain_log2,
                   .tiles = tiles,
                   .is_lean = size_of(product.dtype) == 2};
}

int split_chain_log2(const WalkShape& shape) {
  return std::max(shape.chain_log2, kMinSplitChainLog2);
}

/// `tile_bytes` is 0 for as wide a tile as the registers hold.
WalkShape shape_of(const Product& product, const PatternSize& size, int packet, int tile_bytes) {
  WalkShape shape{.packet = packet};
  const auto element = static_cast<int>(size_of(product.dtype));
  const bool is_wide = shape.packet * element == kWideBytes;
  const int packets = product.width / shape.packet;
  int octets_log2 = ceil_log2(ceil_div(packets, kOctet));
  const int most_log2 = ceil_log2(tile_bytes / (kOctet * shape.packet * element));
  shape.is_narrowed = tile_bytes > 0 && most_log2 < octets_log2;
  if (shape.is_narrowed) octets_log2 = most_log2;
  int lane_log2 = octets_log2 > 2 ? 1 : 0;
  const int average = size.entries / size.rows;
  if (product.combination != Combination::weighted) {
    // A lane has four registers of narrow packets.
    const auto loaded_bytes = std::max<int>(shape.packet * element, sizeof(unsigned));
    lane_log2 =
        is_wide ? std::min(octets_log2, element > 2 ? 1 : 0) : ceil_log2(kWideBytes / loaded_bytes);
    if (octets_log2 == 0 && shape.packet * element >= 4) lane_log2 = 0;
    octets_log2 = std::max(octets_log2, lane_log2);
    shape.is_lean = true;
  } else if (size.rows >= kManyRows) {
    const bool is_even = size.spread == Spread::even && is_wide;
    lane_log2 = std::min(octets_log2, is_even && element > 2 ? 2 : 1);
    shape.is_lean = is_wide && (lane_log2 > 0 || shape.is_narrowed || is_even);
    const int narrow_log2 = ceil_log2(narrow_lane_packets(shape.packet));
    if (!is_wide && element <= 4 && octets_log2 >= narrow_log2) {
      lane_log2 = narrow_log2;
      shape.is_lean = true;
    }
  } else if (size.rows >= kSomeRows && average < kShortAverage) {
    shape.is_lean = is_wide && lane_log2 > 0;
  } else if (average >= kLongAverage && is_wide && product.has_dots) {
    lane_log2 = std::min(octets_log2, 1);
  }
  shape.lane_packets = 1 << lane_log2;
  shape.slices_log2 = std::min(octets_log2 - lane_log2, kMostSlicesLog2);
  shape.tiles = static_cast<int>(ceil_div(packets, shape.lane_packets << shape.group_lanes_log2()));
  shape.chain_log2 = chain_log2_for(std::int64_t{size.entries} << shape.slices_log2);
  return shape;
}

}  // namespace

WalkShape WalkShape::of(const Product& product, const PatternSize& size, int alignment) {
  const int packet = packet_for(product, alignment);
  if (const auto sharing = sharing_shape(product, size, packet)) return *sharing;
  const bool is_wide = packet * size_of(product.dtype) == kWideBytes;
  const WalkShape shape =
      shape_of(product, size, packet, narrowed_tile_bytes(product, size, is_wide));
  // Where L2 has all the rows, idle lanes cost more than further tiles.
  const double filled = static_cast<double>(product.width) / shape.tiles / shape.tile_columns();
  if (only_adds(product) && filled < kLeastFilled && size.entries >= kMinEntriesToFill &&
      row_bytes_of(product) * size.neighbor_rows < kCachedBytes) {
    return shape_of(product, size, packet, is_wide ? kTwoLines : kLineBytes);
  }
  return shape;
}

bool has_extreme_kernel(const Product& product) {
  const std::size_t element = size_of(product.dtype);
  return element <= 4 && product.width * element > kWideBytes;
}

int longest_short_row(int entry_count) {
  return 1 << std::min(chain_log2_for(entry_count), kMaxShortRowLog2);
}

Schedule Schedule::of(const RowCensus& census, const WalkShape& shape) {
  int longest = kRowClasses - 1;
  while (longest > 0 && census[longest] == 0) --longest;
  const int block_log2 = shape.block_groups_log2();
  const bool splits = longest - block_log2 > std::max(shape.chain_log2, kMaxUnsplitChainLog2);

  Schedule schedule{};
  int bins = 0;
  int tasks = 0;
  for (int c = longest; c >= 0; tasks += census[c--]) {
    if (census[c] == 0) continue;
    int team_log2 = std::clamp(c - shape.chain_log2, 0, block_log2);
    if (splits && c - split_chain_log2(shape) > block_log2) {
      team_log2 = c - split_chain_log2(shape);
      schedule.split_tasks += census[c];
    }
    if (bins == 0 || schedule.bins[bins - 1].team_log2 != team_log2) {
      schedule.bins[bins++] = {schedule.blocks, tasks, 0, team_log2};
    }
    Bin& bin = schedule.bins[bins - 1];
    bin.tasks += census[c];
    schedule.blocks = bin.first_block + static_cast<int>(ceil_div(
                                            std::int64_t{bin.tasks} << team_log2, 1 << block_log2));
  }
  std::reverse(schedule.bins, schedule.bins + bins);
  return schedule;
}

WalkShape in_one_wave(const WalkShape& shape, DType dtype, const RowCensus& census,
                      int multiprocessors) {
  const auto tuning = KernelTuning::of(static_cast<int>(size_of(dtype)), shape.packet,
                                       shape.lane_packets, shape.is_lean);
  const int wave = multiprocessors * tuning.min_blocks;
  WalkShape longer = shape;
  ++longer.chain_log2;
  const int eighths = shape.chain_log2 < kLongChainLog2 ? kWaveEighths : kLongChainWaveEighths;
  const bool gains = Schedule::of(census, shape).blocks > wave &&
                     Schedule::of(census, longer).blocks <= wave * eighths / 8;
  return gains ? longer : shape;
}

std::int64_t most_split_blocks(int entry_count) {
  std::int64_t most = 0;
  for (int slices_log2 = 0; slices_log2 <= kMostSlicesLog2; ++slices_log2) {
    const WalkShape shape{.slices_log2 = slices_log2,
                          .chain_log2 = chain_log2_for(std::int64_t{entry_count} << slices_log2)};
    most = std::max(most, 2 * std::int64_t{entry_count} >>
                              (split_chain_log2(shape) + shape.block_groups_log2()));
  }
  return most;
}

}  // namespace backcheck::gpu
