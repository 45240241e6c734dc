// x_grad[s] = sum over edges k out of s of g[k] * dm/dx, and y_grad[k] = g[k] * dm/dy, in one pass,
// where y is as wide as x or has one element for each head.
//
// Both gradients need the same row of out_grad. Over the edges sorted by source, one wide gather
// of that row feeds the row reduction for x_grad and the edge's own y_grad; x's row stays in
// registers until the source changes. It runs against memory: y and y_grad once, and out_grad's
// rows as L2 allows.
#include <bit>

#include "message_passing/gradient.cuh"
#include "message_passing/launchers.hpp"
#include "segments/reduce_rows.cuh"

namespace backcheck::gpu {
namespace {

template <class T, int V, Form kForm, Selection kSelection, bool kPerHead>
struct PacketBackwardTerms {
  using Reduction = RowSum<T>;
  using Acc = Accumulator<T>;
  using Row = Packet<T, V>;
  using Sums = Values<Acc, V>;
  using Y = EdgeOperand<T, V, kForm, kPerHead>;
  static constexpr int kPacket = V;
  static constexpr bool kHasEdgeSums = kPerHead;
  static constexpr int kBatch = tuning::kBatch;
  static constexpr bool kSelects = kSelection != Selection::none;
  static constexpr bool kCompares = kSelection == Selection::by_value;
  static constexpr bool kReadsOperands = kCompares || kForm != Form::linear;
  static constexpr bool kIsLight =
      !kReadsOperands || (kPerHead && sizeof(T) == 4 && kForm == Form::product);
  static constexpr bool kIsHeavy =
      kCompares || (kSelects && V * (kReadsOperands && !kPerHead ? 2 : 1) > 4);
  static constexpr int kMinBlocks = kIsHeavy ? 2 : kIsLight && !kSelects ? 4 : 3;
  /// The note is the mean's count, or in float32 its reciprocal.
  static constexpr bool kScales = std::is_same_v<Acc, float>;
  static constexpr int kDefaultNote = kScales ? std::bit_cast<int>(1.0F) : 1;

  Gradient<T, kForm> gradient;
  T* y_grad;

  struct Cursor {
    Lane lane;
    const T* out_grad;
    const T* out;
    const T* x;
    const T* y;
    T* y_grad;
    Sums x_values;
  };

  struct Loaded {
    Row g, out;
    typename Y::Loaded y;
    Values<unsigned, V> winners;
  };

  __device__ Cursor cursor(const Lane& lane, int row) const {
    const int y_column = kPerHead ? lane.head : lane.column;
    Cursor at{lane,
              opaque(gradient.out_grad + lane.column),
              opaque(gradient.out + lane.column),
              opaque(gradient.x + lane.column),
              opaque(gradient.y + y_column),
              opaque(y_grad + y_column),
              Sums::filled(0)};
    load_x(at, row);
    return at;
  }

  __device__ bool has_notes() const { return gradient.dst_count != nullptr; }
  __device__ int note(const Entry& entry) const {
    const int count = gradient.dst_count[entry.neighbor];
    return kScales ? __float_as_int(1.0F / static_cast<float>(count)) : count;
  }

  template <class OpenRow>
  __device__ void visit(Cursor& at, const Batch& batch, OpenRow& row,
                        const EdgeSums<T>& edge_sums) const {
    Entry entries[kBatch];
    Loaded loaded[kBatch];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      entries[u] = batch.entries[u];
      loaded[u] = load(at, entries[u]);
    }
    if (reads_x(entries[kBatch - 1].row) && entries[kBatch - 1].row != row.row) {
#pragma unroll
      for (const Entry& entry : entries) prefetch(row_at(at.x, entry.row, gradient.width));
    }

    Acc head_sums[kBatch];
#pragma unroll
    for (int u = 0; u < kBatch; ++u) {
      const Entry& entry = entries[u];
      row.enter(entry.row, [&] { load_x(at, entry.row); });
      Sums to_x, to_y;
      differentiate(at, entry, loaded[u], to_x, to_y);
      row.add(to_x);
      if constexpr (kPerHead) {
        head_sums[u] = to_y[0];
#pragma unroll
        for (int v = 1; v < V; ++v) head_sums[u] += to_y[v];
        head_sums[u] = scaled_head(head_sums[u], entry);
      } else if (y_grad != nullptr && at.lane.active && !entry.is_padding()) {
        Row::store(row_at(at.y_grad, entry.edge, gradient.width), to_y);
      }
    }
    if (kPerHead && y_grad != nullptr) edge_sums.collect(at.lane, batch, head_sums);
  }

 private:
  /// With one y a head, the mean's factor costs least on y and on the head's sum.
  __device__ static constexpr bool scales_heads() {
    return kScales && kPerHead && !kSelects && kForm == Form::product;
  }

  __device__ static Acc scaled_head(Acc sum, const Entry& entry) {
    if constexpr (scales_heads()) sum *= __int_as_float(entry.note);
    return sum;
  }

  __device__ bool reads_x(int row) const {
    return kReadsOperands && row >= 0 && (kSelects || gradient.x != nullptr);
  }

  __device__ void load_x(Cursor& at, int row) const {
    if (reads_x(row)) at.x_values = Row::load(row_at(at.x, row, gradient.width)).unpack();
  }

  __device__ const unsigned* ties_of(const Cursor& at, const Entry& entry) const {
    return row_at(gradient.tie_table + at.lane.column, entry.neighbor, gradient.width);
  }

  __device__ Loaded load(const Cursor& at, const Entry& entry) const {
    Loaded loaded{Row::load(row_at(at.out_grad, entry.neighbor, gradient.width)), Row::zero(),
                  Y::Loaded::zero()};
    if (kCompares) loaded.out = Row::load(row_at(at.out, entry.neighbor, gradient.width));
    if (kCompares && gradient.tie_table != nullptr) prefetch(ties_of(at, entry));
    if (kSelection == Selection::by_edge) loaded.winners = load_winners<V>(ties_of(at, entry));
    if (kReadsOperands) {
      const bool has_y = kForm != Form::any || gradient.y != nullptr;
      loaded.y = Y::load(at.y, entry.edge, has_y ? gradient.y_width : 0);
    }
    return loaded;
  }

  __device__ void differentiate(const Cursor& at, const Entry& entry, const Loaded& loaded,
                                Sums& to_x, Sums& to_y) const {
    Sums g = loaded.g.unpack();
    Sums y = Y::unpack(loaded.y);
    const Sums& x = at.x_values;
    bool wins[V];
    if constexpr (kCompares) {
      const Sums out = loaded.out.unpack();
#pragma unroll
      for (int v = 0; v < V; ++v) wins[v] = gradient.message.wins(x[v], y[v], out[v]);
      if (gradient.tie_table != nullptr) gradient.split_ties(ties_of(at, entry), wins, g);
    } else if constexpr (kSelects) {
#pragma unroll
      for (int v = 0; v < V; ++v) wins[v] = loaded.winners[v] == static_cast<unsigned>(entry.edge);
    } else if constexpr (kScales) {
#pragma unroll
      for (int v = 0; v < V; ++v) (scales_heads() ? y[v] : g[v]) *= __int_as_float(entry.note);
    }
#pragma unroll
    for (int v = 0; v < V; ++v) {
      Partials<Acc> partials = gradient.message.partials(g[v], x[v], y[v]);
      if (!kSelects && !kScales && gradient.dst_count != nullptr) {
        partials = {divide_by_count(partials.x, entry.note),
                    divide_by_count(partials.y, entry.note)};
      }
      // Selected, not multiplied: a loser gives 0 even beside an infinity.
      to_x[v] = !kSelects || wins[v] ? partials.x : Acc{0};
      to_y[v] = !kSelects || wins[v] ? partials.y : Acc{0};
    }
  }
};

template <class T, int V, Form kForm>
void launch_as(const BackwardLaunch& launch) {
  const SendUeRecvGradArgs& args = launch.args;
  const RowOutput output = launch.x_grad();
  with_selection(args, [&](auto selection) {
    with_flag(launch.dispatch.layout == EdgeLayout::per_head, [&](auto per_head) {
      constexpr Selection kSelection = decltype(selection)::value;
      constexpr bool kPerHead = decltype(per_head)::value && kForm != Form::copy;
      // Unless it compares, a copy's gradient is that of an addition.
      constexpr Form kKernelForm =
          kForm == Form::copy && kSelection != Selection::by_value ? Form::linear : kForm;
      using Terms = PacketBackwardTerms<T, V, kKernelForm, kSelection, kPerHead>;
      const Gradient<T, kKernelForm> gradient(args, launch.dispatch.features, launch.tie_table);
      T* y_grad = data_or_null<T>(args.y_grad);
      reduce_rows(Terms{gradient, y_grad}, launch.by_source, launch.dispatch.tiling, output,
                  launch.stream, {kPerHead ? y_grad : nullptr, launch.routing});
    });
  });
}

}  // namespace

void launch_packet_backward(const BackwardLaunch& launch) {
  with_storage_type(launch.args.out_grad.dtype, [&]<class T>(std::type_identity<T>) {
    with_packet_and_form<T>(launch.dispatch.tiling.packet, launch.args.messages.message_op,
                            [&](auto packet, auto form) {
                              launch_as<T, decltype(packet)::value, decltype(form)::value>(launch);
                            });
  });
}

}  // namespace backcheck::gpu
