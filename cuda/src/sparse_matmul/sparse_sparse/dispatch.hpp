// Which kernel forms a row of a full product. It follows from three numbers about the row.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <cuda_runtime_api.h>

#include <backcheck/cuda/device_bytes.hpp>

#include "common/sizes.hpp"
#include "sparse_matmul/sparse_sparse/tuning.hpp"

namespace backcheck::gpu::sparse_sparse {

/// A bin is a kernel with its shape: each sort shape, the ranked teams, the direct ones, the middle
/// direct team with wide slices, and the pool.
inline constexpr int kTeamSizes = 3;
inline constexpr int kFirstRankedBin = kSortShapes.size();
inline constexpr int kFirstDirectBin = kFirstRankedBin + kTeamSizes;
inline constexpr int kWideBin = kFirstDirectBin + kTeamSizes;
inline constexpr int kPooledBin = kWideBin + 1;
inline constexpr int kBins = kPooledBin + 1;

struct RowSize {
  int entries;         ///< of the left factor's row
  std::int64_t terms;  ///< the products that add up to the row; above 0
  int span;            ///< from its first column to its last
};

/// The tuning, in a form that device code can index.
class Dispatcher {
 public:
  Dispatcher(const Tuning& tuning, bool has_cuts);

  __host__ __device__ std::int64_t cost(const RowSize& row) const {
    return row.terms + search_cost(row) * slices(row) + row.span / kWarpSize;
  }

  __host__ __device__ int bin(const RowSize& row) const {
    const bool is_thin = row.span > row.terms * tuning_.sorted_span_per_term;
    if (row.terms <= tuning_.always_sorted || is_thin) {
      for (int bin = 0; bin < kFirstRankedBin; ++bin) {
        if (row.terms <= sort_capacity_[bin] && row.span <= sort_span_[bin]) return bin;
      }
    }
    if (row.entries <= tuning_.most_pooled_segments &&
        long_pieces(row) > (row.span - 1) / tuning_.pool) {
      return kPooledBin;
    }
    const bool is_direct = row.span <= tuning_.slice ||
                           row.terms >= std::int64_t{row.span} * tuning_.direct_terms_per_column;
    int team = 0;
    while (team < kTeamSizes - 1 &&
           (cost(row) > most_cost_[team] || (!is_direct && row.span > window_[team]))) {
      ++team;
    }
    if (is_direct && team == 1 && row.span >= 2 * tuning_.wide_slice &&
        row.terms < row.entries * slices(row) * tuning_.short_segment) {
      return kWideBin;
    }
    return (is_direct ? kFirstDirectBin : kFirstRankedBin) + team;
  }

  /// The cost that cutting the row could spread over more blocks.
  __host__ __device__ std::int64_t divisible_cost(const RowSize& row) const {
    return bin(row) >= kFirstRankedBin && cost(row) > tuning_.least_part_cost ? cost(row) : 0;
  }

  /// Every part searches every row of the right factor, so parts are fewer where those are short.
  __host__ __device__ int parts(const RowSize& row, std::int64_t part_cost) const {
    const std::int64_t wanted = divisible_cost(row) / larger(part_cost, tuning_.least_part_cost);
    const std::int64_t useful = bin(row) == kPooledBin
                                    ? long_pieces(row)
                                    : larger(slices(row), row.terms / search_cost(row));
    return static_cast<int>(
        larger(1, smaller(smaller(wanted, useful), row.span / tuning_.least_part_span)));
  }

 private:
  __host__ __device__ static std::int64_t smaller(std::int64_t a, std::int64_t b) {
    return a < b ? a : b;
  }
  __host__ __device__ static std::int64_t larger(std::int64_t a, std::int64_t b) {
    return a < b ? b : a;
  }
  __host__ __device__ std::int64_t search_cost(const RowSize& row) const {
    return std::int64_t{row.entries} * cost_per_entry_;
  }
  /// The long segments that the mean one can be cut into.
  __host__ __device__ std::int64_t long_pieces(const RowSize& row) const {
    return row.terms / row.entries / tuning_.long_segment;
  }
  __host__ __device__ std::int64_t slices(const RowSize& row) const {
    return static_cast<int>(smaller(row.terms, row.span) - 1) / tuning_.slice + 1;
  }

  Tuning tuning_;
  int cost_per_entry_;
  // NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are not device functions.
  int sort_capacity_[kFirstRankedBin]{};
  int sort_span_[kFirstRankedBin]{};
  int most_cost_[kTeamSizes - 1]{};
  int window_[kTeamSizes - 1]{};
  // NOLINTEND(modernize-avoid-c-arrays)
};

/// What sorting a row found about one term: its slot in the low bits, and above them which of 32
/// neighbouring entries of the left factor it comes from.
using Place = std::uint16_t;
inline constexpr int kSlotBits = 11;
static_assert(kTuning.most_placed <= 1 << kSlotBits);

/// Neighbouring tasks that one kernel takes.
struct Launch {
  int bin;
  int first;
  int count;
  Place* places = nullptr;  ///< [count, the sort shape's capacity], if they are kept

  bool operator==(const Launch&) const = default;
};

/// `starts` has kBins + 1 positions. A bin too small to fill the device joins the next if it can.
/// The last bin is launched first.
std::vector<Launch> launches_for(std::span<const int> starts, int member_cols);

/// Gives as many sorted tasks room for their places as `spare` holds, and takes that from it.
std::vector<Launch> with_places(const std::vector<Launch>& launches, DeviceBytes& spare);

/// Of a block that counts the bin's rows, and of one that writes them unless they are pooled.
int warps_of(int bin);

/// The lanes that share each of `entries` short intersections, of rows of about this length.
int intersect_lanes_log2(int entries, int length);

}  // namespace backcheck::gpu::sparse_sparse
