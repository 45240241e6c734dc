// The backward of a product whose operands are each stretched along one axis at most, such as
// [C, 1] times [1, L]. It shares out the work as the general backward does, but a stretch is then a
// constant stride, so the inner loop has no index arithmetic, and four edges' loads are in flight.
// It runs against L1, from which out_grad's row is read twice.
#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {
namespace {

using tuning::kBatch;

/// x's stretches are read in packets of kXPacket.
template <class T, bool kSelects, int kXPacket>
struct OuterBackwardTerms {
  using Reduction = RowSum<T>;
  using Acc = Accumulator<T>;
  static constexpr int kPacket = 1;
  static constexpr bool kHasEdgeSums = false;
  static constexpr int kMinBlocks = kSelects ? 3 : 4;
  static constexpr int kDefaultNote = 1;

  Gradient<T, Form::product> gradient;
  Features features;
  Tiling tiling;
  bool wants_x_grad;
  T* y_grad;
  int y_lanes_log2;  ///< lanes that share an element of y

  __device__ Lane cursor(const Lane& lane, int /*row*/) const { return lane; }
  __device__ bool has_notes() const { return gradient.dst_count != nullptr; }
  __device__ int note(const Entry& entry) const { return gradient.dst_count[entry.neighbor]; }

  template <class Row>
  __device__ void visit(const Lane& lane, const Batch& batch, Row& row, const EdgeSums<T>&) const {
    Acc sums[kBatch];
    if (wants_x_grad) {
      stretch_sums<true>(sums, batch, lane.head, lane.in_head, tiling.head_lanes_log2);
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        row.enter(batch.entries[u].row);
        row.add({sums[u]});
      }
    }
    if (y_grad == nullptr) return;
    // The tiles take turns at y's columns.
    const int width = features.y.width;
    const std::int64_t slots = 1 << (tiling.group_lanes_log2 - y_lanes_log2);
    const int part = lane.in_group & ((1 << y_lanes_log2) - 1);
    for (auto first = lane.tile * slots; first < width; first += tiling.tiles * slots) {
      const int column = static_cast<int>(first) + (lane.in_group >> y_lanes_log2);
      stretch_sums<false>(sums, batch, min(column, width - 1), part, y_lanes_log2);
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const Entry entry = batch.entries[u];
        if (column >= width || part > 0 || entry.is_padding()) continue;
        row_at(y_grad, entry.edge, width)[column] = static_cast<T>(sums[u]);
      }
    }
  }

 private:
  /// Each edge's gradient for one column of x or y, summed over 2^lanes_log2 lanes.
  template <bool kOfX>
  __device__ void stretch_sums(Acc (&sums)[kBatch], const Batch& batch, int column, int part,
                               int lanes_log2) const {
    const OperandMap& own = kOfX ? features.x : features.y;
    const OperandMap& other = kOfX ? features.y : features.x;
    const int step = own.stretch_offset.strides[0];
    const int other_step = other.column(step);
    const int first = own.first_feature(column);
    const int other_first = other.column(first);

    const T* out_grads[kBatch];
    const T* others[kBatch];
    Acc owns[kBatch];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      const Entry entry = batch.entries[u];
      const T* x = row_at(gradient.x, max(entry.row, 0), gradient.x_width);
      const T* y = row_at(gradient.y, entry.edge, gradient.y_width);
      out_grads[u] = opaque(row_at(gradient.out_grad + first, entry.neighbor, gradient.width));
      others[u] = opaque((kOfX ? y : x) + other_first);
      if (kSelects) owns[u] = widen(__ldg((kOfX ? x : y) + column));
      sums[u] = 0;
    }
    constexpr int V = kOfX ? kXPacket : 1;
    using Row = Packet<T, V>;
#pragma unroll(V == 1 ? 2 : 1)
    for (int j = part * V; j < own.stretch; j += V << lanes_log2) {
      Row gs[kBatch], factors[kBatch], outs[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const T* g = out_grads[u] + j * step;
        gs[u] = Row::load(g);
        factors[u] = Row::load(others[u] + j * other_step);
        outs[u] = kSelects ? Row::load(gradient.out + (g - gradient.out_grad)) : Row::zero();
      }
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        auto g = gs[u].unpack();
        const auto factor = factors[u].unpack();
        const auto out = outs[u].unpack();
        const auto element =
            static_cast<std::uint64_t>(out_grads[u] - gradient.out_grad + j * step);
#pragma unroll
        for (int v = 0; v < V; ++v) {
          if (kSelects && !gradient.message.wins(owns[u], factor[v], out[v])) continue;
          if (kSelects && gradient.tie_table != nullptr &&
              !gradient.break_tie(element + v, batch.entries[u].edge, g[v])) {
            continue;
          }
          sums[u] += g[v] * factor[v];
        }
      }
    }
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      sums[u] = sum_over_lanes(sums[u], lanes_log2);
      if (!kSelects && has_notes()) sums[u] *= reciprocal<Acc>(batch.entries[u].note);
    }
  }
};

}  // namespace

void launch_outer_backward(const BackwardLaunch& launch) {
  const SendUeRecvGradArgs& args = launch.args;
  const Features& features = launch.dispatch.features;
  const Tiling& tiling = launch.dispatch.tiling;
  const RowOutput output = launch.x_grad();
  with_float_type(output.dtype, [&]<class T>(std::type_identity<T>) {
    with_flag(is_extreme(args.messages.reduce_op), [&](auto selects) {
      with_flag(launch.dispatch.stretches_over_packets, [&](auto in_packets) {
        constexpr int kPacket =
            decltype(in_packets)::value && kHasWidePackets<T> ? kWideBytes / sizeof(T) : 1;
        using Terms = OuterBackwardTerms<T, decltype(selects)::value, kPacket>;
        reduce_rows(Terms{{args, features, launch.tie_table},
                          features,
                          tiling,
                          args.x_grad.has_value(),
                          data_or_null<T>(args.y_grad),
                          launch.dispatch.y_lanes_log2()},
                    launch.by_source, tiling, output, launch.stream);
      });
    });
  });
}

}  // namespace backcheck::gpu
