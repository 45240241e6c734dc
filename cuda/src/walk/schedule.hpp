// How the planned kernel maps columns to lanes and rows to blocks.
//
// An octet of 8 lanes holds a slice of a dense row, in packets. A group is the 1, 2 or 4 octets
// that walk the same entries, 8 at a time, and its slices make a tile of columns. A row gets a team
// of groups that take its chunks of 8 entries in turn: one group for a short row, and as many as
// keep each group's chain of entries short for a long one. A team may span blocks.
#pragma once

#include "walk/planned_rows.hpp"
#include "walk/product.hpp"

namespace backcheck::gpu {

inline constexpr int kOctetLog2 = 3;
inline constexpr int kOctet = 1 << kOctetLog2;
inline constexpr int kWalkThreadsLog2 = 8;
inline constexpr int kWalkThreads = 1 << kWalkThreadsLog2;

enum class Spread : std::uint8_t {
  even,  ///< only short rows, whose gathers hit in cache
  uneven,
};

struct PatternSize {
  int entries;
  int rows;
  int neighbor_rows;
  Spread spread = Spread::uneven;
  bool gathers_far = true;  ///< see PlannedRows
  bool is_masked = false;   ///< see winners.hpp
};

struct WalkShape {
  int packet;        ///< elements in a packet
  int lane_packets;  ///< packets that a lane holds
  int slices_log2;   ///< octets in a group
  int chain_log2;
  int tiles;
  bool is_lean;      ///< see KernelTuning
  bool is_narrowed;  ///< its tiles are cut for L2, and not for the registers

  /// `alignment` is that of the dense matrices, in bytes.
  static WalkShape of(const Product& product, const PatternSize& size, int alignment);

  int tile_columns() const { return packet * lane_packets << group_lanes_log2(); }
  __host__ __device__ int group_lanes_log2() const { return kOctetLog2 + slices_log2; }
  __host__ __device__ int block_groups_log2() const {
    return kWalkThreadsLog2 - group_lanes_log2();
  }
};

/// Extremes and their gradients have no kernels for float64, or for rows of 16 bytes or fewer.
/// This looks at no pointer.
bool has_extreme_kernel(const Product& product);

/// The most entries in a row of class 0.
int longest_short_row(int entry_count);

/// Rows that have teams of one size, and follow each other in the plan.
struct alignas(16) Bin {
  int first_block;
  int first_task;
  int tasks;
  int team_log2;
};

struct Schedule {
  /// From the last blocks, which are most of them, to the first.
  Bin bins[kRowClasses];  // NOLINT(modernize-avoid-c-arrays): read on the device
  int blocks;
  /// The first rows, which span blocks. Each of their blocks leaves one row of partial sums.
  int split_tasks;

  static Schedule of(const RowCensus& census, const WalkShape& shape);
};

/// Doubles the chain if that lets all blocks, or most, run at once.
WalkShape in_one_wave(const WalkShape& shape, DType dtype, const RowCensus& census,
                      int multiprocessors);

/// The most blocks that the split rows of any pattern with this many entries can have, in any
/// shape.
std::int64_t most_split_blocks(int entry_count);

}  // namespace backcheck::gpu
