// The backward's first pass. For edge k from s to d, with p its softmax weight:
//   score_grad[k] = p * (keep * <out_grad[d], value[s]> - <out_grad[d], out[d]>)
//   value_grad[s] += keep * p * out_grad[d]
//   key_grad[s]   += score_grad[k] * the score's slope by the key
//
// A small kernel sums up each destination's head in 16 bytes. Then one walk over the edges sorted
// by source keeps key and value in registers, and gathers query, out_grad and that summary. It
// runs against those gathers, and the scattered writes of score_grad. Writing those by the plan's
// routes gains nothing, since looking the slots up costs as much as it saves.
#include "graph_attention/scores.cuh"
#include "graph_attention/summed_rows.cuh"

namespace backcheck::gpu::attention {
namespace {

template <class Acc>
struct alignas(16) Summary {
  Acc top;
  Acc inverse_total;
  Acc mean_product;  ///< <out_grad, out>
  Acc query;         ///< if D is 1, which spares a gather
};
static_assert(sizeof(Summary<float>) == kSummaryValues * sizeof(float));

template <class T, class Acc = Accumulator<T>>
struct Saved {
  const T* out;
  const T* out_grad;
  const Acc* row_max;
  const Acc* row_sum;
  std::int64_t count;  ///< of rows times heads
};

template <class T, bool kPacked, class Acc = Accumulator<T>>
__global__ void __launch_bounds__(kBlockThreads)
    summarise(Operands<T> in, Saved<T> saved, int lanes_log2, Summary<Acc>* summaries) {
  using Held = Columns<T, kPacked>;
  release_next_kernel();
  const int width = in.values.width;
  const Lane lane{.in_head = static_cast<int>(threadIdx.x) & ((1 << lanes_log2) - 1),
                  .has_head = true};
  const int per_block = kBlockThreads >> lanes_log2;
  for (auto first = std::int64_t{blockIdx.x} * per_block; first < saved.count;
       first += std::int64_t{gridDim.x} * per_block) {
    const std::int64_t i = first + (threadIdx.x >> lanes_log2);
    const Acc total = i < saved.count ? saved.row_sum[i] : 0;
    Acc product = 0;
    // With a sum of 0, the head has no edge that counts.
    for (int tile = 0; total != 0 && (tile * Held::kCount << lanes_log2) < width; ++tile) {
      const Held columns({1, width, in.values.is_packed}, lane, lanes_log2, tile);
      product += columns.dot(columns.load(saved.out_grad + i * width, 0).unpack(),
                             columns.load(saved.out + i * width, 0).unpack());
    }
    product = sum_over_lanes(product, lanes_log2);
    if (i < saved.count && lane.in_head == 0) {
      summaries[i] = {saved.row_max[i], 1 / total, product,
                      in.keys.width == 1 ? widen(in.query[i]) : 0};
    }
  }
}

template <class T, class KeyColumns, class ValueColumns>
struct SourceRows {
  struct State {
    typename KeyColumns::Row by_key;
    typename ValueColumns::Row by_value;
  };

  SummedRows<T, KeyColumns> key_grad;
  SummedRows<T, ValueColumns> value_grad;  ///< with no data if it goes into key_grad
  bool are_joined;

  __device__ static State identity() {
    return {KeyColumns::Row::filled(0), ValueColumns::Row::filled(0)};
  }
  __device__ static void join(State& state, const State& later) {
    add_to(state.by_key, later.by_key);
    add_to(state.by_value, later.by_value);
  }
  __device__ void write(const Tiling& tiling, const Lane& lane, int row, const State& state) const {
    store(own_columns<KeyColumns>(key_grad.shape, tiling, lane),
          own_columns<ValueColumns>(value_grad.shape, tiling, lane), row, state);
  }
  __device__ void store(const KeyColumns& keys, const ValueColumns& values, int row,
                        State state) const {
    value_grad.store(values, row, state.by_value);
#pragma unroll
    for (int i = 0; i < KeyColumns::kCount; ++i) {
      if (are_joined) state.by_key[i] += state.by_value[i];
    }
    key_grad.store(keys, row, state.by_key);
  }
};

template <class F>
struct SourcePass {
  using T = typename F::T;
  using Acc = typename F::Acc;
  using KeyColumns = typename F::KeyColumns;
  using ValueColumns = typename F::ValueColumns;
  using KeyRow = typename KeyColumns::Row;
  using ValueRow = typename ValueColumns::Row;
  using Rows = SourceRows<T, KeyColumns, ValueColumns>;
  static constexpr PassTuning kTuning = F::tuning(kBySource);
  static constexpr int kBatch = kTuning.batch;
  static constexpr bool kIsSingle = F::kKind == Kind::single;

  Rows rows;
  Operands<T> in;
  const T* out_grad;
  const Summary<Acc>* summaries;
  Acc* score_grads;
  T* edge_key_grad;
  T* edge_value_grad;
  T* bias_grad;

  class Visitor {
   public:
    __device__ Visitor(const SourcePass& pass, const Tiling& tiling, const Lane& lane)
        : pass_(pass), tiling_(tiling), scorer_(pass.in, tiling, lane) {}

    __device__ void enter(int row) {
      row_ = row;
      key_ = scorer_.keys.load(pass_.in.key, row);
      value_ = scorer_.values.load(pass_.in.value, row);
    }

    __device__ void visit(const RowBatch<kBatch>& batch, typename Rows::State& state) const {
      Gathered gathered[kBatch];
      typename Scorer<F>::Factors factors[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const int dst = batch.neighbor[u];
        if (!kIsSingle) gathered[u].query = scorer_.keys.load(pass_.in.query, dst);
        gathered[u].out_grad = scorer_.values.load(pass_.out_grad, dst);
        gathered[u].summary = gather<Summary<Acc>>(scorer_.heads.at(pass_.summaries, dst));
      }
      scorer_.fetch(batch, factors);
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        add_edge(gathered[u], factors[u], batch.neighbor[u], batch.edge[u], batch.is_live[u],
                 state);
      }
    }

    __device__ void write(int row, const typename Rows::State& state) const {
      pass_.rows.store(scorer_.keys, scorer_.values, row, state);
    }

    __device__ void leave(int /*block*/) const {}

   private:
    struct Gathered {
      typename KeyColumns::Loaded query;
      typename ValueColumns::Loaded out_grad;
      Summary<Acc> summary;
    };

    __device__ void add_edge(const Gathered& gathered, const typename Scorer<F>::Factors& factors,
                             int dst, int edge, bool is_live, typename Rows::State& state) const {
      const Summary<Acc>& summary = gathered.summary;
      const KeyRow query = kIsSingle ? KeyRow::filled(summary.query) : gathered.query.unpack();
      const ValueRow out_grad = gathered.out_grad.unpack();
      const KeyRow z = scorer_.with_edge_key(key_.unpack(), edge);
      const Acc score_part = scorer_.score_part(query, z, dst, row_, edge);
      Acc sums[kIsSingle ? 1 : 2];
      sums[kIsSingle ? 0 : 1] = score_part;
      sums[0] = scorer_.product_part(out_grad, scorer_.with_edge_value(value_.unpack(), edge),
                                     pass_.out_grad, dst, row_, edge);
      sum_each_over_lanes(sums, tiling_.head_lanes_log2);

      const Acc score = scorer_.score(kIsSingle ? score_part : sums[kIsSingle ? 0 : 1], factors);
      const Acc p = exponential(score - summary.top) * summary.inverse_total;
      const bool counts = is_live && !factors.masks();
      const bool is_kept = counts && factors.keep != 0;
      const Acc product = is_kept ? factors.keep * sums[0] : 0;
      const Acc score_grad = counts ? p * (product - summary.mean_product) : 0;
      const Acc share = factors.keep * p;
      if (counts) scorer_.add_slope(state.by_key, score_grad, z, query);
      if (is_kept) add_scaled(state.by_value, share, out_grad);

      if (is_live && scorer_.heads.stores() && pass_.score_grads != nullptr) {
        *scorer_.heads.at(pass_.score_grads, edge) = score_grad;
      }
      if (F::kPlain || !is_live) return;
      if (pass_.bias_grad != nullptr) scorer_.heads.store(pass_.bias_grad, edge, {{score_grad}});
      if (pass_.edge_key_grad != nullptr) {
        KeyRow gradient = KeyRow::filled(0);
        if (counts) scorer_.add_slope(gradient, score_grad, z, query);
        scorer_.keys.store(pass_.edge_key_grad, edge, gradient);
      }
      if (pass_.edge_value_grad != nullptr) {
        scorer_.values.store(pass_.edge_value_grad, edge,
                             is_kept ? scaled(out_grad, share) : ValueRow::filled(0));
      }
    }

    const SourcePass& pass_;
    const Tiling& tiling_;
    Scorer<F> scorer_;
    int row_;
    typename KeyColumns::Loaded key_;
    typename ValueColumns::Loaded value_;
  };
};

}  // namespace

void launch_by_source(const GraphAttentionGradArgs& args, const SortedEdges& by_source,
                      const BackwardScratch& scratch, LaunchChain& chain) {
  const Dispatch dispatch = dispatch_by_source(args);
  const bool are_joined = joins_key_and_value(args);
  with_form(args.out.dtype, dispatch, [&]<class F>(F) {
    using T = typename F::T;
    using Acc = typename F::Acc;
    const Operands<T> in(args.inputs, dispatch);
    const Saved<T> saved{static_cast<const T*>(args.out.data),
                         static_cast<const T*>(args.out_grad.data),
                         static_cast<const Acc*>(args.row_max.data),
                         static_cast<const Acc*>(args.row_sum.data), args.row_sum.shape.elements()};
    auto* const summaries = static_cast<Summary<Acc>*>(scratch.summaries);
    const int lanes_log2 = dispatch.tiling.head_lanes_log2;
    if (by_source.edge_count > 0) {
      launch_in(chain, "summarise", summarise<T, F::kRegular>,
                grid_for(saved.count, kBlockThreads >> lanes_log2), kBlockThreads, in, saved,
                lanes_log2, summaries);
    }
    walk_rowwise(SourcePass<F>{{{data_of<T>(args.key_grad), in.keys},
                                {are_joined ? nullptr : data_of<T>(args.value_grad), in.values},
                                are_joined},
                               in,
                               saved.out_grad,
                               summaries,
                               static_cast<Acc*>(scratch.score_grads),
                               data_of<T>(args.edge_key_grad),
                               data_of<T>(args.edge_value_grad),
                               data_of<T>(args.bias_grad)},
                 by_source, dispatch.tiling, scratch.carries, chain);
  });
}

}  // namespace backcheck::gpu::attention
