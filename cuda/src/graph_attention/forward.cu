// out[d] = the sum over edges k into d of keep[k] * softmax(score)[k] * value[src[k]].
//
// One walk over the edges sorted by destination, with an online softmax: a row's state is its
// largest score so far, and its sums relative to that. A head's lanes each hold a few columns of
// the query, gather those of key and value, and add their parts of the score by shuffles. It runs
// against the two gathers.
#include "common/leader.cuh"
#include "graph_attention/scores.cuh"

namespace backcheck::gpu::attention {
namespace {

template <class Acc>
__device__ constexpr Acc lowest() {
  return sizeof(Acc) == 8 ? Acc(-DBL_MAX) : Acc(-FLT_MAX);
}

template <class T, bool kPacked>
struct SoftmaxRows {
  using Acc = Accumulator<T>;
  using Held = Columns<T, kPacked>;

  struct State {
    typename Held::Row weighted;
    /// -infinity until an edge is not masked. From then on it is at least `lowest`, so that a score
    /// of -infinity is never taken from another.
    Acc top;
    Acc total;

    __device__ void raise_top(Acc at_least) {
      const Acc raised = greater_of(greater_of(top, at_least), lowest<Acc>());
      const Acc decay = exponential(top - raised);
      weighted = scaled(weighted, decay);
      total *= decay;
      top = raised;
    }
  };

  T* out;
  Acc* row_max;
  Acc* row_sum;
  HeadShape shape;

  __device__ static State identity() { return {Held::Row::filled(0), -INFINITY, 0}; }

  __device__ static void join(State& state, const State& later) {
    if (later.top == -INFINITY) return;
    state.raise_top(later.top);
    const Acc decay = exponential(later.top - state.top);
    add_scaled(state.weighted, decay, later.weighted);
    state.total = fma(decay, later.total, state.total);
  }

  __device__ void write(const Tiling& tiling, const Lane& lane, int row, const State& state) const {
    store(own_columns<Held>(shape, tiling, lane), own_columns<SingleColumn<T>>(shape, tiling, lane),
          row, state);
  }

  __device__ void store(const Held& columns, const SingleColumn<T>& heads, int row,
                        const State& state) const {
    const bool is_empty = state.top == -INFINITY;
    columns.store(out, row, scaled(state.weighted, 1 / (is_empty ? 1 : state.total)));
    if (!heads.stores()) return;
    // Every score was -infinity, and none by a mask.
    const bool is_undefined = !is_empty && state.total == 0;
    if (row_max != nullptr) *heads.at(row_max, row) = is_undefined ? -INFINITY : state.top;
    if (row_sum != nullptr) *heads.at(row_sum, row) = is_undefined ? NAN : state.total;
  }
};

template <class F>
struct ForwardPass {
  using T = typename F::T;
  using Acc = typename F::Acc;
  using Rows = SoftmaxRows<T, F::kRegular>;
  static constexpr PassTuning kTuning = F::tuning(kForward);
  static constexpr int kBatch = kTuning.batch;

  Rows rows;
  Operands<T> in;
  Acc* scores;

  class Visitor {
   public:
    __device__ Visitor(const ForwardPass& pass, const Tiling& tiling, const Lane& lane)
        : pass_(pass), tiling_(tiling), scorer_(pass.in, tiling, lane) {}

    __device__ void enter(int row) {
      row_ = row;
      query_ = scorer_.keys.load(pass_.in.query, row);
    }

    __device__ void visit(const RowBatch<kBatch>& batch, typename Rows::State& state) const {
      typename F::KeyColumns::Loaded keys[kBatch];
      typename F::ValueColumns::Loaded values[kBatch];
      typename Scorer<F>::Factors factors[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        keys[u] = scorer_.keys.load(pass_.in.key, batch.neighbor[u]);
        values[u] = scorer_.values.load(pass_.in.value, batch.neighbor[u]);
      }
      scorer_.fetch(batch, factors);

      Acc scores[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        scores[u] = scorer_.score_part(query_.unpack(),
                                       scorer_.with_edge_key(keys[u].unpack(), batch.edge[u]), row_,
                                       batch.neighbor[u], batch.edge[u]);
      }
      if (F::kKind != Kind::single) sum_each_over_lanes(scores, tiling_.head_lanes_log2);

      bool counts[kBatch];
      bool any_counts = false;
      Acc top = -INFINITY;
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        counts[u] = batch.is_live[u] && !factors[u].masks();
        any_counts = any_counts || counts[u];
        scores[u] = counts[u] ? scorer_.score(scores[u], factors[u]) : -INFINITY;
        top = greater_of(top, scores[u]);
      }
      if (pass_.scores != nullptr && scorer_.heads.stores()) {
#pragma unroll
        for (int u = 0; u < kBatch; ++u) {
          if (batch.is_live[u]) *scorer_.heads.at(pass_.scores, batch.edge[u]) = scores[u];
        }
      }
      if (any_counts) state.raise_top(top);
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const auto value = scorer_.with_edge_value(values[u].unpack(), batch.edge[u]);
        const Acc share = exponential(scores[u] - state.top);
        if (counts[u]) state.total += share;
        if (counts[u] && factors[u].keep != 0) {
          add_scaled(state.weighted, share * factors[u].keep, value);
        }
      }
    }

    __device__ void write(int row, const typename Rows::State& state) const {
      pass_.rows.store(scorer_.values, scorer_.heads, row, state);
    }

    __device__ void leave(int /*block*/) const {}

   private:
    const ForwardPass& pass_;
    const Tiling& tiling_;
    Scorer<F> scorer_;
    int row_;
    typename F::KeyColumns::Loaded query_;
  };
};

template <class T, class Acc = Accumulator<T>>
__global__ void write_attention(Operands<T> in, IndexArray destinations, std::int64_t count,
                                ForwardScratch scratch, T* attention) {
  wait_for_previous_kernel();
  const int heads = in.keys.heads;
  for (auto i = thread_in_grid(); i < count; i += threads_in_grid()) {
    const std::int64_t at = destinations[i / heads] * heads + i % heads;
    const Acc keep = in.keep != nullptr ? widen(in.keep[i]) : 1;
    const bool is_masked = in.bias != nullptr && widen(in.bias[i]) == -INFINITY;
    const Acc share = exponential(static_cast<const Acc*>(scratch.scores)[i] -
                                  static_cast<const Acc*>(scratch.row_max)[at]) /
                      static_cast<const Acc*>(scratch.row_sum)[at];
    attention[i] = static_cast<T>(is_masked || keep == 0 ? 0 : keep * share);
  }
}

}  // namespace

void launch_forward(const GraphAttentionArgs& args, const SortedEdges& by_destination,
                    const ForwardScratch& scratch, LaunchChain& chain) {
  const Dispatch dispatch = dispatch_forward(args);
  with_form(args.out.dtype, dispatch, [&]<class F>(F) {
    using T = typename F::T;
    using Acc = typename F::Acc;
    const Operands<T> in(args.inputs, dispatch);
    walk_rowwise(ForwardPass<F>{{static_cast<T*>(args.out.data), static_cast<Acc*>(scratch.row_max),
                                 static_cast<Acc*>(scratch.row_sum), in.values},
                                in,
                                static_cast<Acc*>(scratch.scores)},
                 by_destination, dispatch.tiling, scratch.carries, chain);
    const std::int64_t count = args.attention ? args.attention->shape.elements() : 0;
    if (count == 0) return;
    launch_in(chain, "write_attention", write_attention<T>, grid_for(count, kBlockThreads),
              kBlockThreads, in, IndexArray(args.inputs.dst_index), count, scratch,
              data_of<T>(args.attention));
  });
}

}  // namespace backcheck::gpu::attention
