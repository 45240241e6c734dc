// The backward's second pass. For edge k from s to d:
//   query_grad[d] += score_grad[k] * the score's slope by the query
//   weight_grad   += score_grad[k] * leaky_relu(query[d] + key[s])
//
// One walk over the edges sorted by destination, which gathers key and score_grad, and runs against
// that. Each block leaves its part of weight_grad, and a last kernel adds those in a fixed order.
#include "graph_attention/scores.cuh"
#include "graph_attention/summed_rows.cuh"

namespace backcheck::gpu::attention {
namespace {

template <class F>
struct DestinationPass {
  using T = typename F::T;
  using Acc = typename F::Acc;
  using KeyColumns = typename F::KeyColumns;
  using KeyRow = typename KeyColumns::Row;
  static constexpr PassTuning kTuning = F::tuning(kByDestination);
  static constexpr int kBatch = kTuning.batch;
  static constexpr bool kIsDot = F::kKind == Kind::dot;

  SummedRows<T, KeyColumns> rows;  ///< query_grad
  Operands<T> in;
  const Acc* score_grads;
  Acc* weight_parts;

  class Visitor {
   public:
    __device__ Visitor(const DestinationPass& pass, const Tiling& tiling, const Lane& lane)
        : pass_(pass), tiling_(tiling), scorer_(pass.in, tiling, lane) {}

    __device__ void enter(int row) {
      if (!kIsDot) query_ = scorer_.keys.load(pass_.in.query, row);
    }

    __device__ void visit(const RowBatch<kBatch>& batch, KeyRow& sums) {
      typename KeyColumns::Loaded keys[kBatch];
      Acc score_grads[kBatch];
      typename Scorer<F>::Factors factors[kBatch];
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        keys[u] = scorer_.keys.load(pass_.in.key, batch.neighbor[u]);
        score_grads[u] = __ldcs(scorer_.heads.at(pass_.score_grads, batch.edge[u]));
      }
      scorer_.fetch(batch, factors);
      const KeyRow query = kIsDot ? KeyRow::filled(0) : query_.unpack();
#pragma unroll
      for (int u = 0; u < kBatch; ++u) {
        const KeyRow z = scorer_.with_edge_key(keys[u].unpack(), batch.edge[u]);
        if (!batch.is_live[u] || factors[u].masks()) continue;
        scorer_.add_slope(sums, score_grads[u], query, z);
#pragma unroll
        for (int i = 0; i < KeyColumns::kCount; ++i) {
          const Acc x = query[i] + z[i];
          weight_sums_[i] = fma(scorer_.through_activation(score_grads[u], x), x, weight_sums_[i]);
        }
      }
    }

    __device__ void write(int row, const KeyRow& sums) const {
      pass_.rows.store(scorer_.keys, row, sums);
    }

    __device__ void leave(int block) {
      if (kIsDot || pass_.weight_parts == nullptr) return;
      __shared__ KeyRow parts[kBlockThreads];
      parts[threadIdx.x] = weight_sums_;
      __syncthreads();
      const int group_lanes = 1 << tiling_.group_lanes_log2;
      if (threadIdx.x >= group_lanes) return;
      for (int twin = threadIdx.x + group_lanes; twin < kBlockThreads; twin += group_lanes) {
        add_to(weight_sums_, parts[twin]);
      }
#pragma unroll
      for (int i = 0; i < KeyColumns::kCount; ++i) {
        const std::int64_t column = scorer_.keys.column_of(i);
        if (column >= 0) pass_.weight_parts[column * tiling_.edge_blocks + block] = weight_sums_[i];
      }
    }

   private:
    const DestinationPass& pass_;
    const Tiling& tiling_;
    Scorer<F> scorer_;
    typename KeyColumns::Loaded query_;
    KeyRow weight_sums_ = KeyRow::filled(0);
  };
};

/// A block for each column.
template <class T, class Acc = Accumulator<T>>
__global__ void __launch_bounds__(kBlockThreads)
    sum_weight_parts(const Acc* parts, int count, T* weight_grad) {
  __shared__ Acc of_warps[kBlockThreads / kWarpSize];
  wait_for_previous_kernel();
  Acc sum = 0;
#pragma unroll 16
  for (int i = threadIdx.x; i < count; i += kBlockThreads) {
    sum += parts[std::int64_t{blockIdx.x} * count + i];
  }
  sum = sum_over_lanes(sum, 5);
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = sum;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < kBlockThreads / kWarpSize; ++warp) sum += of_warps[warp];
  weight_grad[blockIdx.x] = static_cast<T>(sum);
}

}  // namespace

void launch_by_destination(const GraphAttentionGradArgs& args, const SortedEdges& by_destination,
                           const BackwardScratch& scratch, LaunchChain& chain) {
  const Dispatch dispatch = dispatch_by_destination(args);
  AttentionInputs of_scores = args.inputs;
  of_scores.edge_value = of_scores.keep = std::nullopt;
  with_form(args.out.dtype, dispatch, [&]<class F>(F) {
    using T = typename F::T;
    using Acc = typename F::Acc;
    // A single column is always regular.
    if constexpr (F::kRegular || F::kKind != Kind::single) {
      const Operands<T> in(of_scores, dispatch);
      auto* const parts = static_cast<Acc*>(scratch.weight_parts);
      walk_rowwise(DestinationPass<F>{{data_of<T>(args.query_grad), in.keys},
                                      in,
                                      static_cast<const Acc*>(scratch.score_grads),
                                      parts},
                   by_destination, dispatch.tiling, scratch.carries, chain);
      if (!args.weight_grad) return;
      launch_in(chain, "sum_weight_parts", sum_weight_parts<T>, in.keys.heads * in.keys.width,
                kBlockThreads, static_cast<const Acc*>(parts), dispatch.tiling.edge_blocks,
                data_of<T>(args.weight_grad));
    }
  });
}

}  // namespace backcheck::gpu::attention
