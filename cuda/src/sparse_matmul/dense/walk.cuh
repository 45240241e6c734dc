// sums[r, :] += weights[e] * gathered[n, :] and dots[e] = own[r, :] . gathered[n, :], with a plan.
//
// A group walks one row, or its share of one; schedule.hpp has the mapping. Its own row and its
// sums stay in registers, and the loop has no test for the end of a row. Each lane of an octet
// loads one of a chunk's 8 entries, hands its neighbour and weight round by shuffles, and ends up
// with its dot. There are no atomics, so the order of every sum is fixed. The limit is the gather:
// DRAM for a large scattered pattern, L2 for a smaller one, and L1 where rows share their
// neighbours.
#pragma once

#include "common/launch_chain.cuh"
#include "common/packet.cuh"
#include "sparse_matmul/dense/tuning.hpp"
#include "sparse_matmul/dense/walk.hpp"

namespace backcheck::gpu {

/// V elements in a packet, P packets in a lane, and the gathers of kBatch entries in flight.
template <class T, int V, int P, int kBatch, bool kSums, bool kDots>
class GroupWalk {
  using Acc = Accumulator<T>;
  using Row = Packet<T, V>;

 public:
  using Sums = Values<Acc, V>;
  using Shared = Sums[kSums ? P : 1][kSums ? kWalkThreads : 1];

  __device__ explicit GroupWalk(const Walk& walk) : walk_(walk), product_(walk.product) {
    int b = 0;
    while (static_cast<int>(blockIdx.x) < walk.schedule.bins[b].first_block) ++b;
    const Bin bin = walk.schedule.bins[b];
    const unsigned group = ((blockIdx.x - bin.first_block) << walk.shape.block_groups_log2()) +
                           (threadIdx.x >> walk.shape.group_lanes_log2());
    const unsigned task = group >> bin.team_log2;
    team_log2_ = bin.team_log2;
    const int skipped = static_cast<int>(group - (task << team_log2_)) * kOctet;
    int4 loaded{-1, 0, 0, 0};
    if (task < static_cast<unsigned>(bin.tasks)) {
      loaded = __ldg(reinterpret_cast<const int4*>(walk.tasks + bin.first_task + task));
    }
    row_ = loaded.x;
    first_ = static_cast<unsigned>(loaded.y) + skipped + in_octet();
    count_ = loaded.z - skipped;
  }

  __device__ void walk_tile(int tile, Shared& shared) const {
    const int stride = kOctet << team_log2_;
    unsigned position = first_;
    Entry next = load_entry(position, count_);
    wait_for_previous_kernel();
    release_next_kernel();

    const int column = first_column(tile);
    const T* gathered = opaque(static_cast<const T*>(product_.gathered) + column);
    Sums own[P];
    Sums sums[P];
    bool inside[P];
#pragma unroll
    for (int p = 0; p < P; ++p) {
      inside[p] = column + p * kPacketStride < product_.width;
      sums[p] = Sums::filled(0);
      if constexpr (kDots) {
        const T* from = row_at(static_cast<const T*>(product_.own) + column, row_, product_.width);
        own[p] = (inside[p] && count_ > 0 ? Row::load_once(from + p * kPacketStride) : Row::zero())
                     .unpack();
      }
    }

    for (int left = count_; __any_sync(kFullWarp, left > 0); left -= stride, position += stride) {
      Entry entry = next;
      const bool has_entry = in_octet() < left;
      T stored_weight{};
      if (kSums && has_entry)
        stored_weight = static_cast<const T*>(product_.weights)[entry.stored_at];
      next = load_entry(position + stride, left - stride);
      if (walk_.neighbor_limit != 0) entry.neighbor %= static_cast<unsigned>(walk_.neighbor_limit);

      Acc dots[kOctet] = {};
#pragma unroll
      for (int first = 0; first < kOctet; first += kBatch) {
        if (first > 0 && !__any_sync(kFullWarp, left > first)) break;
        Row rows[kBatch][P];
#pragma unroll
        for (int u = 0; u < kBatch; ++u) {
          const int neighbor = __shfl_sync(kFullWarp, entry.neighbor, first + u, kOctet);
          const T* from = row_at(gathered, neighbor, product_.width);
#pragma unroll
          for (int p = 0; p < P; ++p) {
            rows[u][p] =
                inside[p] && first + u < left ? Row::load(from + p * kPacketStride) : Row::zero();
          }
        }
#pragma unroll
        for (int u = 0; u < kBatch; ++u) {
          Acc weight{};
          if (kSums) weight = __shfl_sync(kFullWarp, widen(stored_weight), first + u, kOctet);
#pragma unroll
          for (int p = 0; p < P; ++p) {
            const Sums values = rows[u][p].unpack();
#pragma unroll
            for (int v = 0; v < V; ++v) {
              if constexpr (kSums) sums[p][v] += weight * values[v];
              if constexpr (kDots) dots[first + u] += own[p][v] * values[v];
            }
          }
        }
      }
      if constexpr (kDots) {
        const Acc dot = dot_of_own_entry(dots);
        if (has_entry && in_group() < kOctet) write_dot(dot, tile, position, entry.stored_at);
      }
    }
    if constexpr (kSums) write_sums(sums, column, shared);
  }

 private:
  static constexpr int kPacketStride = kOctet * V;

  struct Entry {
    unsigned neighbor;
    unsigned stored_at;
  };

  __device__ static int in_octet() { return threadIdx.x % kOctet; }
  __device__ int in_group() const {
    return threadIdx.x & ((1 << walk_.shape.group_lanes_log2()) - 1);
  }
  __device__ int first_column(int tile) const {
    const int slice = (tile << walk_.shape.slices_log2) + in_group() / kOctet;
    return slice * P * kPacketStride + in_octet() * V;
  }

  __device__ Entry load_entry(unsigned position, int left) const {
    const bool exists = in_octet() < left;
    return {exists ? __ldg(walk_.neighbors + position) : 0U,
            exists && walk_.stored_at != nullptr ? __ldg(walk_.stored_at + position) : position};
  }

  /// Each exchange halves the entries that a lane holds: 7 shuffles instead of 24.
  __device__ Acc dot_of_own_entry(Acc (&dots)[kOctet]) const {
#pragma unroll
    for (int half = kOctet / 2; half > 0; half /= 2) {
      const bool keeps_high = (in_octet() & half) != 0;
#pragma unroll
      for (int i = 0; i < kOctet / 2; ++i) {
        if (i >= half) continue;
        const Acc low = dots[i];
        const Acc high = dots[i + half];
        dots[i] =
            (keeps_high ? high : low) + __shfl_xor_sync(kFullWarp, keeps_high ? low : high, half);
      }
    }
    Acc dot = dots[0];
    if (walk_.shape.slices_log2 > 0) dot += __shfl_xor_sync(kFullWarp, dot, kOctet);
    if (walk_.shape.slices_log2 > 1) dot += __shfl_xor_sync(kFullWarp, dot, 2 * kOctet);
    return dot;
  }

  __device__ void write_dot(Acc dot, int tile, unsigned position, unsigned stored_at) const {
    if (walk_.shape.tiles > 1) {
      Acc* partial = static_cast<Acc*>(walk_.partial_dots) + position;
      if (tile > 0) dot += *partial;
      if (tile + 1 < walk_.shape.tiles) {
        *partial = dot;
        return;
      }
    }
    static_cast<T*>(product_.dots)[stored_at] = static_cast<T>(dot);
  }

  __device__ void write_packet(const Sums& sums, int column) const {
    if (row_ < 0 || column >= product_.width) return;
    Row::store(row_at(static_cast<T*>(product_.sums) + column, row_, product_.width), sums);
  }

  /// A team adds its groups' sums in shared memory, each group taking some of the packets.
  __device__ void write_sums(const Sums (&sums)[P], int column, Shared& shared) const {
    if (team_log2_ == 0) {
#pragma unroll
      for (int p = 0; p < P; ++p) write_packet(sums[p], column + p * kPacketStride);
      return;
    }
#pragma unroll
    for (int p = 0; p < P; ++p) shared[p][threadIdx.x] = sums[p];
    __syncthreads();
    const int lanes_log2 = walk_.shape.group_lanes_log2();
    const int team = 1 << min(team_log2_, walk_.shape.block_groups_log2());
    const int member = (threadIdx.x >> lanes_log2) & (team - 1);
#pragma unroll 1
    for (int p = member; p < P; p += team) {
      const Sums* parts = &shared[p][threadIdx.x - (member << lanes_log2)];
      Sums total = Sums::filled(0);
#pragma unroll 2
      for (int m = 0; m < team; m += 2) {
        const Sums even = parts[m << lanes_log2];
        const Sums odd = parts[(m + 1) << lanes_log2];
#pragma unroll
        for (int v = 0; v < V; ++v) total[v] += even[v] + odd[v];
      }
      const int at = column + p * kPacketStride;
      if (team_log2_ <= walk_.shape.block_groups_log2()) {
        write_packet(total, at);
      } else if (at < product_.width) {
        *reinterpret_cast<Sums*>(
            row_at(static_cast<Acc*>(walk_.partial_sums) + at, blockIdx.x, product_.width)) = total;
      }
    }
    if (walk_.shape.tiles > 1) __syncthreads();
  }

  const Walk& walk_;
  const Product& product_;
  int team_log2_;
  int row_;         ///< -1 past a bin's last row
  unsigned first_;  ///< the position of this lane's first entry
  int count_;       ///< the row's entries from this group's first chunk on; may be negative
};

/// In the first blocks, each warp takes one range.
__device__ inline void warm_l2(const Walk& walk) {
  using walk_tuning::kLineBytes;
  const unsigned warp = threadIdx.x / kWarpSize;
  if (blockIdx.x >= walk_tuning::kWarmBlocks || blockIdx.y > 0 || warp >= kWarmRanges) return;
  const WarmRange range = walk.warm[warp];
  const int stride =
      min(static_cast<int>(gridDim.x), walk_tuning::kWarmBlocks) * kWarpSize * kLineBytes;
#pragma unroll 1
  for (int i = (blockIdx.x * kWarpSize + threadIdx.x % kWarpSize) * kLineBytes; i < range.bytes;
       i += stride) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(range.data + i));
  }
}

template <class Group, int kMinBlocks>
__global__ void __launch_bounds__(kWalkThreads, kMinBlocks)
    walk_rows(const __grid_constant__ Walk walk) {
  __shared__ typename Group::Shared shared;
  warm_l2(walk);
  const Group group(walk);
#pragma unroll 1
  for (int tile = blockIdx.y; tile < walk.shape.tiles; tile += gridDim.y) {
    group.walk_tile(tile, shared);
  }
}

}  // namespace backcheck::gpu
