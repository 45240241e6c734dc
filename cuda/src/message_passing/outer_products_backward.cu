// Both gradients of outer products, from one gather of out_grad's row; see
// outer_products.cuh. One group holds all the channels, and sums y_grad over its lanes. It runs
// against L1, since neighbouring lanes load L packets apart.
#include "message_passing/gradient.cuh"
#include "message_passing/outer_products.cuh"

namespace backcheck::gpu {
namespace {

template <class T, int L, Selection kSelection>
struct OuterGradientTerms {
  using Reduction = RowSum<T>;
  static constexpr int V = kWideBytes / sizeof(T);
  using Row = Packet<T, V>;
  static constexpr int kPacket = V;
  static constexpr bool kHasEdgeSums = false;
  static constexpr bool kSelects = kSelection != Selection::none;
  static constexpr int kMinBlocks = kSelects ? 2 : L <= 4 ? 4 : L <= 7 ? 3 : 2;
  static constexpr int kDefaultNote = 1;

  Gradient<T, Form::product> gradient;
  T* y_grad;
  int lanes_log2;

  __device__ Lane cursor(const Lane& lane, int /*row*/) const { return lane; }
  __device__ bool has_notes() const { return gradient.dst_count != nullptr; }
  __device__ int note(const Entry& entry) const { return gradient.dst_count[entry.neighbor]; }

  template <class OpenRow>
  __device__ void visit(const Lane& lane, const Batch& batch, OpenRow& row,
                        const EdgeSums<T>&) const {
#pragma unroll 1
    for (int u = 0; u < tuning::kBatch; ++u) {
      const Entry entry = batch.entries[u];
      const auto lane_part = [&](const auto* matrix) {
        return row_at(matrix + lane.column * L, entry.neighbor, gradient.width);
      };
      Row gs[L];
#pragma unroll
      for (int p = 0; p < L; ++p) gs[p] = Row::load(lane_part(gradient.out_grad) + p * V);
      T ys[L];
      load_factors(ys, gradient.y, entry.edge);
      Row channels = Row::zero();
      if (kSelects || y_grad != nullptr) {
        channels = Row::load(row_at(gradient.x + lane.column, max(entry.row, 0), gradient.x_width));
      }
      row.enter(entry.row);

      const auto xs = channels.unpack();
      auto to_x = Values<float, V>::filled(0);
      float to_y[L] = {};
#pragma unroll
      for (int p = 0; p < L; ++p) {
        auto g = gs[p].unpack();
        bool wins[V];
        if constexpr (kSelection == Selection::by_value) {
          const auto out = Row::load(lane_part(gradient.out) + p * V).unpack();
#pragma unroll
          for (int v = 0; v < V; ++v) {
            const int i = p * V + v;
            wins[v] = gradient.message.wins(xs[i / L], widen(ys[i % L]), out[v]);
          }
          if (gradient.tie_table != nullptr) {
            gradient.split_ties(lane_part(gradient.tie_table) + p * V, wins, g);
          }
        } else if constexpr (kSelects) {
          const auto winners = load_winners<V>(lane_part(gradient.tie_table) + p * V);
#pragma unroll
          for (int v = 0; v < V; ++v) wins[v] = winners[v] == static_cast<unsigned>(entry.edge);
        }
#pragma unroll
        for (int v = 0; v < V; ++v) {
          const int i = p * V + v;
          if (kSelects && !wins[v]) continue;
          to_x[i / L] += g[v] * widen(ys[i % L]);
          to_y[i % L] += g[v] * xs[i / L];
        }
      }
      const float share = has_notes() ? reciprocal<float>(entry.note) : 1;
      row.add(scaled(to_x, share));
      if (y_grad != nullptr) store_y_grad(lane, entry, to_y, share);
    }
  }

 private:
  /// Neighbouring lanes store neighbouring sums.
  __device__ void store_y_grad(const Lane& lane, const Entry& entry, float (&sums)[L],
                               float share) const {
#pragma unroll
    for (float& sum : sums) sum = lane.active ? sum : 0;
    sum_each_over_lanes(sums, lanes_log2);
    const int last_lane = (1 << lanes_log2) - 1;
    T* const to = row_at(y_grad + lane.in_group, entry.edge, L);
    float own = 0;
#pragma unroll
    for (int l = 0; l < L; ++l) {
      const int holder = l & last_lane;
      if (holder == lane.in_group) own = sums[l];
      if ((holder == last_lane || l == L - 1) && lane.in_group <= holder && !entry.is_padding()) {
        to[l - holder] = static_cast<T>(own * share);
      }
    }
  }
};

}  // namespace

void launch_outer_products_backward(const BackwardLaunch& launch) {
  const SendUeRecvGradArgs& args = launch.args;
  const Features& features = launch.dispatch.features;
  const Tiling& tiling = launch.dispatch.tiling;
  with_outer_length(args.out_grad.dtype, features.y.width, [&]<class T, int L>() {
    with_selection(args, [&](auto selection) {
      using Terms = OuterGradientTerms<T, L, decltype(selection)::value>;
      reduce_rows(Terms{{args, features, launch.tie_table},
                        data_or_null<T>(args.y_grad),
                        tiling.group_lanes_log2},
                  launch.by_source, tiling, launch.x_grad(), launch.stream);
    });
  });
}

}  // namespace backcheck::gpu
