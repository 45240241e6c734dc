// What the passes share: the operands, an edge's score and its slopes, and the choice of instance.
#pragma once

#include <cfloat>

#include "graph_attention/columns.cuh"
#include "graph_attention/launchers.hpp"
#include "graph_attention/tuning.hpp"
#include "segments/rowwise.cuh"

namespace backcheck::gpu::attention {

/// Null for a tensor that is absent.
template <class Element, class View>
Element* data_of(const std::optional<View>& view) {
  return view ? static_cast<Element*>(view->data) : nullptr;
}

template <class T>
struct Operands {
  const T* query;
  const T* key;
  const T* value;
  const T* edge_key;
  const T* edge_value;
  const T* weight;
  const T* bias;
  const T* keep;
  HeadShape keys;
  HeadShape values;
  Accumulator<T> scale;
  Accumulator<T> negative_slope;

  Operands(const AttentionInputs& in, const Dispatch& dispatch)
      : query(static_cast<const T*>(in.query.data)),
        key(static_cast<const T*>(in.key.data)),
        value(static_cast<const T*>(in.value.data)),
        edge_key(data_of<const T>(in.edge_key)),
        edge_value(data_of<const T>(in.edge_value)),
        weight(data_of<const T>(in.weight)),
        bias(data_of<const T>(in.bias)),
        keep(data_of<const T>(in.keep)),
        keys{dispatch.tiling.heads, static_cast<int>(in.key.shape[2]), dispatch.keys_are_packed},
        values{keys.heads, static_cast<int>(in.value.shape[2]), dispatch.values_are_packed},
        scale(static_cast<Accumulator<T>>(scale_of(in))),
        negative_slope(static_cast<Accumulator<T>>(in.negative_slope)) {}
};

/// The fast form errs by 2 ULP, and by as much again as rounding its argument does.
__device__ inline float exponential(float x) { return __expf(x); }
__device__ inline double exponential(double x) { return exp(x); }

/// One instance of the kernels.
template <class Storage, Kind kItsKind, Generality kGenerality>
struct Form {
  using T = Storage;
  using Acc = Accumulator<T>;
  static constexpr Kind kKind = kItsKind;
  static constexpr bool kRegular = kGenerality != Generality::general;
  static constexpr bool kPlain = kGenerality == Generality::plain;
  using ValueColumns = Columns<T, kRegular>;
  using KeyColumns = std::conditional_t<kKind == Kind::single, SingleColumn<T>, ValueColumns>;

  static constexpr PassTuning tuning(const PassTunings& all) {
    if (sizeof(T) == 8) return {1, 2};
    if (!kRegular) return kGeneral;
    const PassTuning plain = all[sizeof(T) == 2 ? 1 : 0][static_cast<int>(kKind)];
    return {plain.batch,
            kPlain ? plain.min_blocks : std::min(plain.min_blocks, kBlocksWithEdgeInputs)};
  }
};

/// Calls `body(Form<...>{})`.
template <class Body>
void with_form(DType dtype, const Dispatch& dispatch, const Body& body) {
  using enum Generality;
  const auto with_kind = [&]<class T, Generality kGenerality>() {
    if (dispatch.kind == Kind::dot) return body(Form<T, Kind::dot, kGenerality>{});
    if constexpr (sizeof(T) < 8) {
      if (dispatch.kind == Kind::single) return body(Form<T, Kind::single, kGenerality>{});
    }
    body(Form<T, Kind::additive, kGenerality>{});
  };
  with_storage_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (kHasWidePackets<T>) {
      if (dispatch.generality == plain) return with_kind.template operator()<T, plain>();
      if (dispatch.generality == regular) return with_kind.template operator()<T, regular>();
    }
    if constexpr (!std::is_integral_v<T>) with_kind.template operator()<T, general>();
  });
}

/// A lane's view of the operands.
template <class F>
class Scorer {
 public:
  using T = typename F::T;
  using Acc = typename F::Acc;
  using KeyColumns = typename F::KeyColumns;
  using ValueColumns = typename F::ValueColumns;
  using KeyRow = typename KeyColumns::Row;
  using ValueRow = typename ValueColumns::Row;

  struct Factors {
    Acc bias = 0;
    Acc keep = 1;

    __device__ bool masks() const { return bias == -INFINITY; }
  };

  __device__ Scorer(const Operands<T>& in, const Tiling& tiling, const Lane& lane)
      : keys(own_columns<KeyColumns>(in.keys, tiling, lane)),
        values(own_columns<ValueColumns>(in.values, tiling, lane)),
        heads(own_columns<SingleColumn<T>>(in.keys, tiling, lane)),
        in_(in),
        tiling_(tiling),
        lane_(lane),
        weight_(weight_in(keys)) {}

  /// Loads the edges' factors, and asks for their features ahead of their use.
  template <int kSize>
  __device__ void fetch(const RowBatch<kSize>& batch, Factors (&factors)[kSize]) const {
#pragma unroll
    for (int u = 0; u < kSize; ++u) {
      if (F::kPlain) break;
      const int edge = batch.edge[u];
      if (in_.bias != nullptr) factors[u].bias = heads.load(in_.bias, edge).unpack()[0];
      if (in_.keep != nullptr) factors[u].keep = heads.load(in_.keep, edge).unpack()[0];
      if (in_.edge_key != nullptr) keys.request(in_.edge_key, edge);
      if (in_.edge_value != nullptr) values.request(in_.edge_value, edge);
    }
    // A barrier and a branch that is never taken keep all the gathers ahead of their first use.
    __syncwarp();
    if (tiling_.run == 0) __trap();
  }

  __device__ KeyRow with_edge_key(const KeyRow& key, int edge) const {
    return plus(key, keys, in_.edge_key, edge);
  }
  __device__ ValueRow with_edge_value(const ValueRow& value, int edge) const {
    return plus(value, values, in_.edge_value, edge);
  }

  /// This lane's part of a score's sum. `query` and `z` are those of its own tile.
  __device__ Acc score_part(const KeyRow& query, const KeyRow& z, int dst, int src,
                            int edge) const {
    if (F::kKind == Kind::single || is_one_tile()) return part(keys, query, z, weight_);
    return over_tiles<KeyColumns>(in_.keys, [&](const KeyColumns& tile) {
      return part(tile, tile.load(in_.query, dst).unpack(),
                  plus(tile.load(in_.key, src).unpack(), tile, in_.edge_key, edge),
                  weight_in(tile));
    });
  }

  /// Likewise for the sum of out_grad times the edge's value.
  __device__ Acc product_part(const ValueRow& own_grad, const ValueRow& value, const T* out_grad,
                              int dst, int src, int edge) const {
    if (is_one_tile()) return values.dot(own_grad, value);
    return over_tiles<ValueColumns>(in_.values, [&](const ValueColumns& tile) {
      return tile.dot(tile.load(out_grad, dst).unpack(),
                      plus(tile.load(in_.value, src).unpack(), tile, in_.edge_value, edge));
    });
  }

  /// From the sum of a head's parts.
  __device__ Acc score(Acc sum, const Factors& factors) const {
    return fma(sum, in_.scale, factors.bias);
  }

  /// Adds `score_grad` times the score's slope by one of `query` and `z`; `other` is the other.
  __device__ void add_slope(KeyRow& sums, Acc score_grad, const KeyRow& own,
                            const KeyRow& other) const {
    if constexpr (F::kKind == Kind::dot) {
      add_scaled(sums, score_grad * in_.scale, other);
    } else {
#pragma unroll
      for (int i = 0; i < KeyColumns::kCount; ++i) {
        sums[i] = fma(through_activation(score_grad, own[i] + other[i]), weight_[i], sums[i]);
      }
    }
  }

  /// `factor` times the slope of leaky_relu at x.
  __device__ Acc through_activation(Acc factor, Acc x) const {
    return x > 0 ? factor : factor * in_.negative_slope;
  }

  __device__ KeyRow activation(KeyRow query, const KeyRow& z) const {
#pragma unroll
    for (int i = 0; i < KeyColumns::kCount; ++i) {
      const Acc x = query[i] + z[i];
      query[i] = through_activation(x, x);
    }
    return query;
  }

  const KeyColumns keys;
  const ValueColumns values;
  const SingleColumn<T> heads;  ///< of tensors [rows, H]

 private:
  __device__ bool is_one_tile() const { return F::kRegular || tiling_.tiles_per_head == 1; }

  template <class Held>
  __device__ static typename Held::Row plus(typename Held::Row row, const Held& columns,
                                            const T* of_edges, int edge) {
    if (!F::kPlain && of_edges != nullptr) add_to(row, columns.load(of_edges, edge).unpack());
    return row;
  }

  __device__ KeyRow weight_in(const KeyColumns& columns) const {
    if (F::kKind == Kind::dot || in_.weight == nullptr) return KeyRow::filled(1);
    return columns.load(in_.weight, 0).unpack();
  }

  __device__ Acc part(const KeyColumns& columns, const KeyRow& query, const KeyRow& z,
                      const KeyRow& weight) const {
    if constexpr (F::kKind == Kind::dot) {
      return columns.dot(query, z);
    } else {
      return columns.dot(weight, activation(query, z));
    }
  }

  /// Each tile of a wide head works the whole sum out, in the same order.
  template <class Held, class Part>
  __device__ Acc over_tiles(const HeadShape& shape, const Part& part_in) const {
    const int tile_width = Held::kCount << tiling_.head_lanes_log2;
    Acc sum = 0;
#pragma unroll 1
    for (int tile = 0; tile * tile_width < shape.width; ++tile) {
      sum += part_in(Held(shape, lane_, tiling_.head_lanes_log2, tile));
    }
    return sum;
  }

  const Operands<T>& in_;
  const Tiling& tiling_;
  const Lane& lane_;
  KeyRow weight_;
};

}  // namespace backcheck::gpu::attention
