// How a row's terms become its result: a running Total, how two combine, and how one is stored.
#pragma once

#include "common/leader.cuh"
#include "common/packet.cuh"
#include "walk/winners.cuh"

namespace backcheck::gpu {

template <class T, int V>
__device__ void store_row(const Product& product, int row, int column,
                          const Values<Accumulator<T>, V>& values) {
  Packet<T, V>::store(row_at(static_cast<T*>(product.sums) + column, row, product.width), values);
}

template <class T>
struct Sum {
  using Total = Accumulator<T>;

  __device__ static Total identity(const Product&) { return 0; }
  __device__ static Total combine(const Product&, Total a, Total b) { return a + b; }

  template <int V>
  __device__ static void store(const Product& product, int row, int column, int count,
                               Values<Total, V> totals) {
    if (product.reduce_op == ReduceOp::mean && count > 1) {
      // Divisions would nearly double the code, which a small product waits for.
      const Total scale = reciprocal<Total>(count);
#pragma unroll
      for (int v = 0; v < V; ++v) {
        const Total quotient = totals[v] * scale;
        const Total rest = fma(-quotient, static_cast<Total>(count), totals[v]);
        totals[v] = isnan(rest) ? quotient : fma(rest, scale, quotient);
      }
    }
    store_row<T, V>(product, row, column, totals);
  }
};

/// A minimum is kept as the maximum of the negated terms.
template <class T>
struct Extreme {
  using Total = float;

  __device__ static float sign(const Product& product) {
    return product.reduce_op == ReduceOp::min ? -1.0F : 1.0F;
  }
  __device__ static Total identity(const Product&) { return -INFINITY; }
  __device__ static Total combine(const Product&, Total a, Total b) { return greater_of(a, b); }

  template <int V>
  __device__ static void store(const Product& product, int row, int column, int count,
                               Values<Total, V> totals) {
#pragma unroll
    for (int v = 0; v < V; ++v) totals[v] = count > 0 ? sign(product) * totals[v] : 0;
    store_row<T, V>(product, row, column, totals);
  }
};

template <class T>
struct ExtremeAndWinners {
  /// In a masked row a winner's number is its rank under `first`, and its bit under `split`. In
  /// another it is where the entry is stored, or 1.
  using Total = Leader<float>;

  __device__ static Total identity(const Product& product) { return Total::none(product.ties); }
  __device__ static Total combine(const Product& product, Total a, Total b) {
    return a.joined(b, product.ties);
  }

  template <int V>
  __device__ static void store(const Product& product, int row, int column, int count,
                               const Values<Total, V>& totals) {
    const bool is_rank = product.ties == Ties::first && is_masked(product, count);
    Values<float, V> bests;
    Values<unsigned, V> winners;
#pragma unroll
    for (int v = 0; v < V; ++v) {
      bests[v] = totals[v].best;
      winners[v] = totals[v].winners;
      if (is_rank) winners[v] = winners[v] == ~0U ? 0 : 1U << winners[v];
    }
    store_winners(product, row, column, count, winners);
    if (product.sums != nullptr) Extreme<T>::store(product, row, column, count, bests);
  }
};

}  // namespace backcheck::gpu
